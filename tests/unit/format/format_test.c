#include "lib/format/format.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

TEST(folded_lines_are_merged_sorted_and_begin_with_comm)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    test_profile_add(profile, "app", 1, "main>z", 1);
    test_profile_add(profile, "app", 2, "main>z", 5000000000);
    test_profile_add(profile, "app", 1, "main>a>b", 2);
    test_profile_add(profile, "app", 1, "main", 3);
    test_profile_add(profile, NULL, 3, "other", 4);

    AUTO_FREE char *folded = test_profile_format(profile, "folded");
    assert_string_equal(folded, "app;main 3\napp;main;a;b 2\napp;main;z 5000000001\nother 4\n");
}

TEST(hostile_names_stay_text_in_every_format)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    test_profile_add(profile, "a;b", 1, "</script <!--{{data}}>[u8; 32]>two\nlines\033[2J", 1);

    AUTO_FREE char *folded = test_profile_format(profile, "folded");
    AUTO_FREE char *text = test_profile_format(profile, "text");
    AUTO_FREE char *page = test_profile_format(profile, "html");
    assert_string_equal(folded, "a:b;</script <!--{{data}};[u8: 32];two?lines?[2J 1\n");
    assert_non_null(strstr(text, " two?lines?[2J\n"));
    assert_non_null(strstr(page, "\"\\u003c/script \\u003c!--{{data}}\""));
}

TEST(the_table_counts_a_recursive_function_once)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    test_profile_add(profile, "app", 1, "main>f>g>f", 50000000);
    test_profile_add(profile, "app", 1, "main>f>g", 25000000);
    test_profile_add(profile, "app", 1, "main", 25000000);

    AUTO_FREE char *text = test_profile_format(profile, "text");
    assert_string_equal(strstr(text, "function\n"),
                        "function\n"
                        " 50.00%  75.00%       50 ms        1  -                        f\n"
                        " 25.00% 100.00%       25 ms        1  -                        main\n"
                        " 25.00%  75.00%       25 ms        1  -                        g\n");
}

TEST(an_extension_picks_the_format)
{
    assert_string_equal(format_by_path("dir.html/cpu.pb.gz")->name, "pprof");
    assert_string_equal(format_by_path("x.pprof")->name, "pprof");
    assert_string_equal(format_by_path("x.txt")->name, "text");
    assert_null(format_by_path("x.gz"));
}

RUN_TESTS(CASE(folded_lines_are_merged_sorted_and_begin_with_comm),
          CASE(hostile_names_stay_text_in_every_format),
          CASE(the_table_counts_a_recursive_function_once), CASE(an_extension_picks_the_format))

#include "lib/probe/definition.h"

#include "lib/base/file.h"
#include "lib/probe/list.h"
#include "lib/probe/mistake.h"
#include "lib/probe/syntax.h"
#include "tests/unit/support/test.h"

#define AUTO_DEFINITION CLEANUP(probe_definition_deinit) struct probe_definition

static struct probe_definition parse(const char *text)
{
    struct probe_definition definition;
    struct probe_mistake mistake;

    if (!probe_definition_parse(&definition, text, "test", &mistake))
        fail_msg("%s: at %zu: %s", text, mistake.at, mistake.message);
    return definition;
}

TEST(an_argument_has_a_type_and_a_name)
{
    AUTO_DEFINITION probe = parse("u:parse (arg:0:str/name(text), path:./app)");
    const struct probe_argument *argument = &probe.ends[0].arguments[0];

    assert_int_equal(probe.end_count, 1);
    assert_string_equal(probe.name, "parse");
    assert_string_equal(probe.ends[0].path, "./app");
    assert_int_equal(argument->form, PROBE_FORM_STRING);
    assert_string_equal(probe_argument_name(argument), "text");
}

TEST(a_span_has_its_arguments_at_the_entry_and_its_result_at_the_return)
{
    AUTO_DEFINITION probe = parse("uspan:serve (arg:0:s32/name(id), arg:ret, stack, pid:1234)");

    assert_true(probe_definition_is_call(&probe));
    assert_int_equal(probe.ends[0].argument_count, 1);
    assert_int_equal(probe.ends[0].arguments[0].size, 4);
    assert_int_equal(probe.ends[1].argument_count, 1);
    assert_int_equal(probe.ends[1].arguments[0].selector, PROBE_RETURN_VALUE);
    assert_true(probe.ends[0].takes_stack && !probe.ends[1].takes_stack);
    assert_int_equal(probe.ends[1].pid, 1234);
}

TEST(a_weight_gives_the_profile_its_unit)
{
    static const char *const cases[][2] = {
        {"u:f (arg:0/weight)", "count"},
        {"u:f (arg:0/weight(bytes)/name(size), arg:1)", "bytes"},
        {"kspan:vfs_read (stack, arg:ret/weight( bytes ))", "bytes"},
        {"u:f (arg:2/weight(nanoseconds)) ~~ u:g (stack)", "nanoseconds"},
        {"u:malloc (arg:0/weight)", "bytes"},
        {"u:malloc (arg:0/weight(count))", "count"},
        {"u:malloc (arg:0)", "count"},
        {"u:realloc (arg:0/weight)", "count"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_DEFINITION probe = parse(cases[i][0]);

        assert_string_equal(probe_definition_unit(&probe), cases[i][1]);
    }
}

TEST(the_stack_goes_with_the_weight)
{
    AUTO_DEFINITION probe = parse("kspan:vfs_read (stack, arg:ret/weight)");

    assert_true(!probe.ends[0].takes_stack && probe.ends[1].takes_stack);
    assert_int_equal(probe_definition_weighed_end(&probe), 1);
}

TEST(any_two_make_a_span_with_a_name_and_a_track)
{
    AUTO_DEFINITION probe =
        parse("usdt:app:begin (arg:0) ~~ usdt:app:end | name:'request {arg0}', id:requests |");
    AUTO_DEFINITION other = parse("u:a(arg:0,path:x)~~u:b(arg:0)|name:{arg0} {{{end_arg0}}}|");

    assert_false(probe_definition_is_call(&probe));
    assert_string_equal(probe.ends[1].group, "app");
    assert_string_equal(probe.ends[1].name, "end");
    assert_string_equal(probe.name, "request {arg0}");
    assert_string_equal(probe.track, "requests");
    assert_string_equal(other.ends[1].path, "x");
}

TEST(a_name_may_have_brackets_and_spaces)
{
    static const char *const cases[][3] = {
        {"u:main.(*Server).handle (stack)", "main.(*Server).handle"},
        {"u:main.(*Server).handle(stack)", "main.(*Server).handle"},
        {"u:ns::f(char const*, int) (arg:0)", "ns::f(char const*, int)"},
        {"u:f(path::name)", "f(path::name)"},
        {"u:std::map<int, long>::at ~~ u:g", "std::map<int, long>::at"},
        {"u:'operator new(unsigned long)' (arg:0)", "operator new(unsigned long)"},
        {"tp:sched:sched_process_exec (arg:*)", "sched_process_exec"},
        {"raw_tp:sys_enter (arg:id)", "sys_enter"},
        {"bpfspan:program:function", "function"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_DEFINITION probe = parse(cases[i][0]);
        assert_string_equal(probe.ends[0].name, cases[i][1]);
    }

    AUTO_DEFINITION closure = parse("u:app::main::{{closure}}");
    assert_string_equal(closure.name, "app::main::{{{{closure}}}}");
}

TEST(a_mistake_is_placed_where_it_is)
{
    /* The definition is split where the caret belongs. */
    static const char *const cases[][3] = {
        {"", "", "expected a kind"},
        {"", "uprobe:f", "expected a kind"},
        {"u:", "", "name of a function"},
        {"usdt:app", " (arg:0)", "PROVIDER:NAME"},
        {"u:f (arg:0:", "int)", "expected a type"},
        {"u:f (arg:", "ret)", "no return value"},
        {"u:f (arg:", "size)", "have no names"},
        {"uret:f (arg:", "0)", "cannot be read when the function returns"},
        {"u:f (arg:0", "", "expected ',' or ')'"},
        {"u:f (stack, ", "stak)", "expected arg:"},
        {"u:f (arg:0:str/", "weight)", "cannot be a weight"},
        {"u:f (arg:0/weight(", "kg))", "expected a unit"},
        {"u:f (arg:0/weight(bytes", ", stack)", "expected ')'"},
        {"u:f (arg:0/weight, arg:", "1/weight)", "only one weight"},
        {"u:f (arg:0, arg:", "0:s32)", "two arguments are called arg0"},
        {"u:f (arg:*", ":str)", "takes no type"},
        {"u:f (pid:", "0)", "expected a pid"},
        {"u:f (path:", "'a b)", "never closed"},
        {"k:f (", "path:x)", "takes no path"},
        {"uspan:f ", "~~ u:g", "cannot be one end of another"},
        {"u:f ~~ ", "uspan:g", "cannot be one end of another"},
        {"u:f ", "g", "in quotes"},
        {"u:f (arg:0/name(n)) | name:'a {", "arg0}' |", "use one of n"},
        {"u:f | name:a", "} |", "write it twice"},
        {"u:f | id:a", "", "expected ',' or '|'"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *text = memory_format("%s%s", cases[i][0], cases[i][1]);
        AUTO_DEFINITION probe;
        struct probe_mistake mistake = {0};

        if (probe_definition_parse(&probe, text, "test", &mistake) ||
            mistake.at != strlen(cases[i][0]) || !strstr(mistake.message, cases[i][2]))
            fail_msg("%s: at %zu: %s", text, mistake.at, mistake.message);
    }
}

TEST(the_caret_counts_characters_and_stays_on_the_screen)
{
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_FREE char *lengthy = memory_format("%0200d!%0200d", 0, 0);

    probe_mistake_draw("u:é\t\033x", 6, &lines);
    assert_string_equal(buffer_text(&lines), "    u:é ?x\n         ^\n");

    lines.count = 0;
    probe_mistake_draw(lengthy, 200, &lines);
    const char *first = buffer_text(&lines);
    const char *second = strchr(first, '\n') + 1;
    assert_in_range(second - first, 1, 101);
    assert_int_equal(strchr(first, '!') - first, strchr(second, '^') - second);
}

TEST(damage_is_refused_or_parsed_but_never_overruns)
{
    const char *whole = "u:'a b' (arg:0:s32/name(n)/weight, path:x, pid:1) ~~ usdt:p:n (arg:*) | "
                        "name:'{n} {{', id:t |";
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *text = memory_copy_string(whole);
        AUTO_DEFINITION probe;
        struct probe_mistake mistake;

        for (int changes = 0; changes < 2; changes++)
            text[random_below(&seed, (uint32_t)strlen(whole))] =
                whole[random_below(&seed, (uint32_t)strlen(whole) + 1)];
        if (!probe_definition_parse(&probe, text, "test", &mistake))
            assert_in_range(mistake.at, 0, strlen(text));
    }
}

TEST(a_file_may_have_comments_and_any_line_ends)
{
    const char text[] =
        "\xef\xbb\xbf# probes\r\n\r\n  u:a # the first\r\nu:b | name:'#1 # 2' |\r\tu:c";
    AUTO_CLOSE int file = file_create_sealed("probes", text, strlen(text));
    AUTO_FREE char *option = memory_format("@/proc/self/fd/%d", file);
    CLEANUP(probe_list_deinit) struct probe_list list = {0};

    assert_true(probe_list_add_option(&list, option));
    assert_int_equal(list.count, 3);
    assert_string_equal(list.items[0].text, "u:a");
    assert_string_equal(list.items[1].name, "#1 # 2");
    assert_string_equal(strrchr(list.items[2].origin, ':'), ":5");
}

RUN_TESTS(CASE(an_argument_has_a_type_and_a_name),
          CASE(a_span_has_its_arguments_at_the_entry_and_its_result_at_the_return),
          CASE(a_weight_gives_the_profile_its_unit), CASE(the_stack_goes_with_the_weight),
          CASE(any_two_make_a_span_with_a_name_and_a_track),
          CASE(a_name_may_have_brackets_and_spaces), CASE(a_mistake_is_placed_where_it_is),
          CASE(the_caret_counts_characters_and_stays_on_the_screen),
          CASE(damage_is_refused_or_parsed_but_never_overruns),
          CASE(a_file_may_have_comments_and_any_line_ends))

#include "daemon/collector/kernel/sleeps.h"

#include "tests/unit/support/test.h"

TEST(a_compilers_copy_of_a_function_waits_for_the_same)
{
    assert_int_equal(sleeps_cause_of("do_poll"), CAUSE_POLL);
    assert_int_equal(sleeps_cause_of("do_poll.constprop.0"), CAUSE_POLL);
    assert_int_equal(sleeps_cause_of("do_wait.isra.0"), CAUSE_CHILD);
}

TEST(a_function_that_only_sounds_like_one_says_nothing)
{
    const char *const names[] = {"do_wait_intr_irq", "do_syscall_64", "vfs_read", "fuse_dev_read",
                                 "xfsaild",          "skb_clone",     "[kernel]", ""};

    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
        assert_int_equal(sleeps_cause_of(names[i]), CAUSE_OTHER);
}

RUN_TESTS(CASE(a_compilers_copy_of_a_function_waits_for_the_same),
          CASE(a_function_that_only_sounds_like_one_says_nothing))

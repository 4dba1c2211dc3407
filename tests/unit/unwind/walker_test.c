/* The walker on the host, against libdw's unwinder, at every instruction of a real program. */
#include <elfutils/libdwfl.h>

#include "tests/unit/support/test.h"
#include "tests/unit/support/tracee.h"

#define TOUR "build/tests/workloads/tour"

static int collect_frame(Dwfl_Frame *frame, void *frames)
{
    Dwarf_Addr pc;
    bool is_interrupted;

    assert_true(dwfl_frame_pc(frame, &pc, &is_interrupted));
    vector_push((struct frame_list *)frames,
                (struct unwind_frame){.address = pc - !is_interrupted});
    return DWARF_CB_OK;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

static Dwfl *attach_libdw(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {dwfl_linux_proc_find_elf, no_debug_file};
    Dwfl *dwfl = dwfl_begin(&callbacks);

    assert_int_equal(dwfl_linux_proc_report(dwfl, pid), 0);
    assert_int_equal(dwfl_report_end(dwfl, NULL, NULL), 0);
    assert_int_equal(dwfl_linux_proc_attach(dwfl, pid, true), 0);
    return dwfl;
}

TEST(the_walker_agrees_with_libdw_at_every_instruction)
{
    struct tracee tracee;
    size_t steps = 0;
    size_t deepest = 0;

    tracee_start(&tracee, TOUR);
    Dwfl *dwfl = attach_libdw(tracee.pid);

    for (; tracee_step(&tracee); steps++) {
        AUTO_VECTOR struct frame_list ours = {0};
        AUTO_VECTOR struct frame_list theirs = {0};

        assert_int_equal(tracee_walk(&tracee, &ours), UNWIND_WHOLE);
        if (dwfl_getthread_frames(dwfl, tracee.pid, collect_frame, &theirs) != 0)
            fail_msg("libdw failed at step %zu: %s", steps, dwfl_errmsg(-1));

        /* libdw 0.188 forgets rbx across a call, and the lazy binder's frame is based on it. */
        if (theirs.count == 0 ||
            tracee_rule_at(&tracee, theirs.items[theirs.count - 1].address).base != ARCH_RBX)
            assert_int_equal(ours.count, theirs.count);
        for (size_t i = 0; i < ours.count && i < theirs.count; i++)
            assert_int_equal(ours.items[i].address, theirs.items[i].address);
        deepest = MAXIMUM(deepest, ours.count);
    }

    /* Lazy binding, a signal handler and a sort within it were all on the way. */
    assert_true(steps > 3000);
    assert_true(deepest >= 14);
    dwfl_end(dwfl);
    tracee_finish(&tracee);
}

static enum unwind_status always(void *rule, uint64_t address, struct code_location *location)
{
    (void)address;
    location->rule = *(const struct unwind_rule *)rule;
    return UNWIND_CONTINUE;
}

/* Walks a stack at 0x10000 by one rule, with the frame pointer given. */
static enum unwind_status walk_by(struct unwind_rule rule, const uint64_t *words, size_t count,
                                  uint64_t readable_pages, uint64_t fp, size_t *frame_count)
{
    struct stack_snapshot snapshot = {0x10000, cursor_over(words, count * 8), readable_pages};
    struct code_locator locator = {always, &rule};
    struct unwind_state state = {.registers = {[ARCH_SP] = 0x10000, [ARCH_FP] = fp}};
    AUTO_VECTOR struct frame_list frames = {0};

    unwind_state_start(&state, 0x400000);
    enum unwind_status status = snapshot_walk(&snapshot, &locator, &state, 5, &frames);
    *frame_count = frames.count;
    return status;
}

TEST(a_walk_says_why_it_stopped)
{
    const uint64_t words[] = {1, 2, 3, 4, 5, 6, 7, 8};
    struct unwind_rule pop = {.kind = RULE_OFFSET, .base = ARCH_SP, .offset = 8, .return_at = -1};
    struct unwind_rule stuck = {.kind = RULE_OFFSET, .base = ARCH_SP};
    size_t frames;

    assert_int_equal(walk_by(pop, words, 8, 1, 0, &frames), UNWIND_TOO_DEEP);
    assert_int_equal(frames, 5);
    assert_int_equal(walk_by(pop, words, 2, 1, 0, &frames), UNWIND_BEYOND_COPY);
    assert_int_equal(frames, 3);
    assert_int_equal(walk_by(pop, words, 8, 0, 0, &frames), UNWIND_UNREADABLE);
    assert_int_equal(walk_by(stuck, words, 8, 1, 0, &frames), UNWIND_BAD_INFO);
}

TEST(only_a_plausible_frame_pointer_is_followed)
{
    const uint64_t words[] = {0, 0, 0x10020, 0x400100, 0, 0x400200};
    struct unwind_rule rule = {.kind = RULE_FRAME_POINTER};
    size_t frames;

    assert_int_equal(walk_by(rule, words, 6, 1, 0x10010, &frames), UNWIND_NO_INFO);
    assert_int_equal(frames, 3);

    const uint64_t implausible[] = {0, 0x10011, 0xfff8, 0x7000000};
    for (size_t i = 0; i < ARRAY_SIZE(implausible); i++) {
        assert_int_equal(walk_by(rule, words, 6, 1, implausible[i], &frames), UNWIND_NO_INFO);
        assert_int_equal(frames, 1);
    }
}

RUN_TESTS(CASE(the_walker_agrees_with_libdw_at_every_instruction), CASE(a_walk_says_why_it_stopped),
          CASE(only_a_plausible_frame_pointer_is_followed))

/*
 * A native stack is a string, leaf first. Each capital is the loop of another interpreter in one
 * process, and that of U cannot be walked. Small letters are other code. Interpreted frames are
 * digits.
 */
#include "daemon/collector/stacks/runtimes/attachments.h"
#include "daemon/collector/stacks/runtimes/interleave.h"
#include "lib/runtime/python/facts.h"
#include "tests/unit/support/test.h"

#define FRAME_BYTES 256
#define STACK_BOTTOM 0x7000
#define NO_ANCHOR SIZE_MAX
#define PID 7

static struct attachments attachments;
static struct incidents incidents;
static struct process *process;
static uint64_t now;
/* What BPF has been told, for the lineage and for the process alone. */
static struct runtime_list lists[2];

static int change_list(const struct kernel_map *map, const void *key, const void *value)
{
    struct runtime_list *list = &lists[((const struct runtime_list_key *)key)->pid == PID];

    if (map == &attachments.lists_map)
        *list = value ? *(const struct runtime_list *)value : (struct runtime_list){0};
    return 0;
}

static void map_file(uint64_t address, uint64_t inode)
{
    struct mapped_file *file = mapped_file_create("/lib/libpython", 1, inode);
    struct mapping mapping = {address, address + 1, address, now, FOREVER, file};

    assert_int_equal(address_space_map(&process->space, &mapping), 0);
    mapped_file_release(file);
}

static void begin(void)
{
    attachments = (struct attachments){{change_list}, {change_list}, &incidents};
    incidents = (struct incidents){0};
    memset(lists, 0, sizeof(lists));
    process = NEW(struct process);
    *process = (struct process){.references = 1, .space = address_space_create()};
    for (uint64_t address = 'A'; address <= 'Z'; address++)
        map_file(address, address);
}

static void end(void)
{
    process_release(process);
    vector_deinit(&attachments.interpreters);
}

static void meet(struct stacks *stacks, char loop, __typeof__(attachments_enter) *how)
{
    struct python_facts python = {.loop = {0, 1}, .layout.minor_version = 12};
    struct runtime_facts facts = {RUNTIME_PYTHON, loop != 'U'};

    memcpy(facts.detail, &python, sizeof(python));
    how(&attachments, stacks, stacks_mapping(stacks, (uint64_t)loop),
        &(struct file){(uint32_t)loop, .runtime = &facts});
}

static struct stacks *create_stacks(const char *native)
{
    struct stacks *stacks =
        stacks_create_given(&(struct task_identity){.pid = PID}, 0, ++now, process);

    stacks->origin = STACKS_FROM_BPF;
    for (size_t i = 0; native[i]; i++) {
        vector_push(&stacks->user_frames,
                    (struct unwind_frame){(uint64_t)native[i], STACK_BOTTOM + i * FRAME_BYTES});
        if (native[i] <= 'Z')
            meet(stacks, native[i], attachments_enter);
    }
    return stacks;
}

/* 0 if the process is not attached to it. */
static uint64_t mark_of(char loop)
{
    vector_for_each(&process->runtimes, own) {
        if (own->attachment.bias == (uint64_t)loop)
            return own->mark;
    }
    return 0;
}

static struct chain *add_chain(struct stacks *stacks, char loop, enum runtime_status status)
{
    stacks_add_chain(stacks, (struct runtime_chain){mark_of(loop), 0, RUNTIME_PYTHON, status},
                     NULL);
    return &stacks->chains.items[stacks->chains.count - 1];
}

/* Of one frame, with an anchor in the native frame at an index. */
static void add_run(struct chain *chain, char name, size_t index)
{
    uint64_t anchor = index == NO_ANCHOR ? 0 : STACK_BOTTOM + index * FRAME_BYTES + 8;

    vector_push(&chain->frames, (struct runtime_frame){(uint64_t)name, anchor, .ends_run = true});
}

/* Takes the stacks. */
static void assert_result(struct stacks *stacks, const char *expected, enum loss_reason loss)
{
    AUTO_VECTOR struct mixed_stack mixed = {0};
    AUTO_BUFFER struct buffer text = {0};

    attachments_check(&attachments, stacks);
    interleave(stacks, &mixed);
    vector_for_each(&mixed, frame)
        vector_push(&text, (char)(frame->native ? frame->native->address : frame->managed->key));
    assert_string_equal(buffer_text(&text), expected);
    assert_int_equal(stacks_loss(stacks), loss);
    stacks_destroy(stacks);
}

TEST(two_chains_are_woven_together_with_anchors_or_without)
{
    begin();
    for (int has_anchors = 0; has_anchors < 2; has_anchors++) {
        struct stacks *stacks = create_stacks("AaBbAm");
        struct chain *host = add_chain(stacks, 'A', RUNTIME_COMPLETE);

        add_run(host, '1', has_anchors ? 0 : NO_ANCHOR);
        add_run(host, '3', has_anchors ? 4 : NO_ANCHOR);
        add_run(add_chain(stacks, 'B', RUNTIME_COMPLETE), '2', has_anchors ? 2 : NO_ANCHOR);
        assert_result(stacks, "1a2b3m", LOSS_NONE);
    }
    assert_int_equal(incidents.counts[LOSS_PYTHON_UNREADABLE], 0);
    end();
}

TEST(a_stack_with_the_frames_of_only_one_is_marked)
{
    begin();
    struct stacks *stacks = create_stacks("BbAm");
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 2);
    assert_result(stacks, "Bb1m", LOSS_PYTHON_CUT_SHORT);
    assert_int_equal(incidents.counts[LOSS_PYTHON_UNREADABLE], 1);

    stacks = create_stacks("UbAm");
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 2);
    assert_result(stacks, "Ub1m", LOSS_PYTHON_CUT_SHORT);
    assert_int_equal(incidents.counts[LOSS_PYTHON_UNKNOWN], 1);
    end();
}

TEST(one_that_is_loaded_but_not_running_does_no_harm)
{
    begin();
    struct stacks *stacks = create_stacks("Am");
    meet(stacks, 'B', attachments_notice);
    meet(stacks, 'U', attachments_notice);
    add_chain(stacks, 'B', RUNTIME_UNREADABLE);
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 0);

    assert_result(stacks, "1m", LOSS_NONE);
    assert_memory_equal(&incidents, &(struct incidents){0}, sizeof(incidents));
    end();
}

TEST(beyond_the_native_frames_runs_follow_their_anchors_or_are_cut)
{
    begin();
    stacks_destroy(create_stacks("AB"));
    for (int has_anchors = 0; has_anchors < 2; has_anchors++) {
        struct stacks *stacks = create_stacks("Aa");
        struct chain *host = add_chain(stacks, 'A', RUNTIME_COMPLETE);

        stacks->loss = LOSS_NO_UNWIND_INFO;
        add_run(host, '1', has_anchors ? 0 : NO_ANCHOR);
        add_run(host, '3', has_anchors ? 9 : NO_ANCHOR);
        add_run(add_chain(stacks, 'B', RUNTIME_COMPLETE), '2', 5);
        assert_result(stacks, has_anchors ? "1a23" : "1a",
                      has_anchors ? LOSS_NO_UNWIND_INFO : LOSS_PYTHON_CUT_SHORT);
    }
    end();
}

TEST(only_one_that_has_been_idle_gives_way_and_only_to_one_that_runs)
{
    begin();
    stacks_destroy(create_stacks("ABCD"));
    stacks_destroy(create_stacks("E"));
    assert_false(mark_of('E'));

    now += 60 * SECOND;
    struct stacks *stacks = create_stacks("ACD");
    meet(stacks, 'E', attachments_notice);
    stacks_destroy(stacks);
    assert_false(mark_of('E'));

    stacks_destroy(create_stacks("E"));
    struct runtime_list expected = {{mark_of('A'), mark_of('E'), mark_of('C'), mark_of('D')}};
    assert_true(mark_of('E'));
    assert_memory_equal(&lists[0], &expected, sizeof(expected));
    end();
}

TEST(a_stack_whose_runtime_gave_way_while_it_waited_is_marked)
{
    begin();
    struct stacks *stacks = create_stacks("BbAm");
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 2);

    now += 60 * SECOND;
    stacks_destroy(create_stacks("ACDE"));
    assert_false(mark_of('B'));
    assert_result(stacks, "Bb1m", LOSS_PYTHON_CUT_SHORT);
    end();
}

TEST(one_that_may_lie_beyond_the_native_frames_is_marked_unless_its_walker_found_none)
{
    begin();
    stacks_destroy(create_stacks("B"));
    for (int was_walked = 0; was_walked < 2; was_walked++) {
        struct stacks *stacks = create_stacks("Aa");

        stacks->loss = LOSS_TOO_DEEP;
        meet(stacks, 'C', attachments_notice);
        add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 0);
        if (was_walked)
            add_chain(stacks, 'B', RUNTIME_COMPLETE);
        assert_result(stacks, "1a", was_walked ? LOSS_TOO_DEEP : LOSS_PYTHON_CUT_SHORT);
    }
    end();
}

TEST(no_other_chain_goes_on_past_one_that_was_cut)
{
    begin();
    struct stacks *stacks = create_stacks("BbAm");
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '2', 2);
    add_run(add_chain(stacks, 'B', RUNTIME_TOO_DEEP), '1', NO_ANCHOR);
    assert_result(stacks, "1bm", LOSS_PYTHON_TOO_DEEP);
    end();
}

TEST(a_stack_in_more_than_the_limit_is_marked)
{
    begin();
    struct stacks *stacks = create_stacks("ABCDEm");
    for (size_t i = 0; i < RUNTIME_ATTACHMENT_LIMIT; i++)
        add_run(add_chain(stacks, (char)('A' + i), RUNTIME_COMPLETE), (char)('1' + i), i);

    assert_result(stacks, "1234Em", LOSS_PYTHON_CUT_SHORT);
    assert_int_equal(incidents.counts[LOSS_PYTHON_UNREADABLE], 1);
    end();
}

TEST(code_in_the_place_of_one_that_was_unloaded_is_not_its_loop)
{
    begin();
    stacks_destroy(create_stacks("AB"));
    now++;
    map_file('B', 0);

    struct stacks *stacks = create_stacks("bAm");
    stacks->user_frames.items[0].address = 'B';
    add_run(add_chain(stacks, 'A', RUNTIME_COMPLETE), '1', 1);
    assert_result(stacks, "B1m", LOSS_NONE);
    assert_int_equal(lists[0].marks[1], 0);
    end();
}

TEST(a_process_gets_its_own_list_when_that_of_its_lineage_does_not_serve)
{
    begin();
    stacks_destroy(create_stacks("A"));
    assert_int_equal(lists[0].marks[0], mark_of('A'));
    assert_int_equal(lists[1].marks[0], 0);

    struct stacks *stacks = create_stacks("");
    stacks->record.chain_count = 1;
    meet(stacks, 'B', attachments_enter);
    stacks_destroy(stacks);
    assert_int_equal(lists[1].marks[1], mark_of('B'));
    end();
}

TEST(a_chain_with_no_mark_is_that_of_the_outermost)
{
    begin();
    struct stacks *stacks = create_stacks("BbAm");
    add_run(add_chain(stacks, 'Z', RUNTIME_COMPLETE), '1', NO_ANCHOR);
    assert_result(stacks, "Bb1m", LOSS_PYTHON_CUT_SHORT);
    end();
}

RUN_TESTS(CASE(two_chains_are_woven_together_with_anchors_or_without),
          CASE(a_stack_with_the_frames_of_only_one_is_marked),
          CASE(one_that_is_loaded_but_not_running_does_no_harm),
          CASE(beyond_the_native_frames_runs_follow_their_anchors_or_are_cut),
          CASE(only_one_that_has_been_idle_gives_way_and_only_to_one_that_runs),
          CASE(a_stack_whose_runtime_gave_way_while_it_waited_is_marked),
          CASE(one_that_may_lie_beyond_the_native_frames_is_marked_unless_its_walker_found_none),
          CASE(no_other_chain_goes_on_past_one_that_was_cut),
          CASE(a_stack_in_more_than_the_limit_is_marked),
          CASE(code_in_the_place_of_one_that_was_unloaded_is_not_its_loop),
          CASE(a_process_gets_its_own_list_when_that_of_its_lineage_does_not_serve),
          CASE(a_chain_with_no_mark_is_that_of_the_outermost))

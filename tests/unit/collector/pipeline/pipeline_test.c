/* Samples are made to wait by a function that is never decoded. */
#include "daemon/collector/pipeline/pipeline.h"
#include "lib/profile/builder.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define NEIGHBOUR 1
#define HOG 2
#define COPY_SIZE (256U << 10)

struct bench {
    struct incidents incidents;
    struct processes processes;
    struct lookups lookups;
    struct functions functions;
    struct attachments attachments;
    struct unwinder unwinder;
    struct finisher finisher;
    struct slices slices;
    struct pipeline pipeline;

    /* By user. */
    size_t added[HOG + 1];
    size_t observed;
};

#define AUTO_BENCH CLEANUP(close_bench) struct bench

static void observe(void *context, struct sample *sample)
{
    (void)sample;
    ((struct bench *)context)->observed++;
}

static void add(void *source, struct sample *sample)
{
    assert_true(sample->slice->pending_count > 0);
    ((struct bench *)source)->added[sample->stacks->record.task.user]++;
}

static void open_bench(struct bench *bench)
{
    static const struct slice_stream streams[SOURCE_LIMIT];

    *bench = (struct bench){.functions.added_count = 1};
    bench->finisher = (struct finisher){.processes = &bench->processes,
                                        .lookups = &bench->lookups,
                                        .unwinder = &bench->unwinder,
                                        .attachments = &bench->attachments,
                                        .functions = &bench->functions,
                                        .incidents = &bench->incidents};
    slices_init(&bench->slices, (struct slice_settings){streams, 10 * SECOND}, SECOND);
    pipeline_init(&bench->pipeline, &bench->processes, &bench->finisher,
                  (struct sample_observer){observe, bench});
}

static void close_bench(struct bench *bench)
{
    pipeline_deinit(&bench->pipeline);
    slices_deinit(&bench->slices);
}

/* Its process is known already, so nothing is read from /proc. */
static void submit(struct bench *bench, uint32_t user, bool waits, size_t copy_size)
{
    struct stacks *stacks =
        stacks_create_given(&(struct task_identity){.pid = user, .user = user}, 0, SECOND, NULL);
    struct process *process = stacks->process = NEW(struct process);

    *process = (struct process){.references = 1,
                                .space = address_space_create(),
                                .is_complete = true,
                                .name.read = memory_copy_string(user == HOG ? "hog" : "neighbour")};
    process_set_labels(process, NEW(struct process_labels));
    process->labels->is_offered = true;
    if (waits)
        vector_push(&stacks->chains, (struct chain){RUNTIME_COUNT - 1});
    stacks->work.copy.count = copy_size;
    pipeline_submit_at(&bench->pipeline, &bench->slices,
                       (struct sample){stacks, .add = add, .source = bench});
}

TEST(a_sample_that_waits_holds_up_no_other)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    submit(&bench, HOG, true, 0);
    submit(&bench, NEIGHBOUR, false, 0);
    pipeline_advance(&bench.pipeline, SECOND);
    assert_true(bench.added[NEIGHBOUR] == 1 && bench.added[HOG] == 0);

    bench.functions.decoded_count = 1;
    pipeline_advance(&bench.pipeline, SECOND);
    assert_int_equal(bench.added[HOG], 1);
    assert_int_equal(bench.observed, 2);
    assert_int_equal(bench.slices.open.items[0]->pending_count, 0);
}

TEST(at_its_deadline_a_sample_goes_on_with_what_it_has)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    submit(&bench, HOG, true, COPY_SIZE);
    pipeline_advance(&bench.pipeline, SECOND);
    pipeline_advance(&bench.pipeline, 2 * SECOND);
    assert_int_equal(bench.added[HOG], 0);

    pipeline_advance(&bench.pipeline, 3 * SECOND);
    assert_int_equal(bench.added[HOG], 1);
    assert_int_equal(bench.pipeline.waiting_size, 0);
}

TEST(a_tenant_that_fills_the_pipeline_is_hurried_and_named_and_its_neighbour_is_not)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    for (int i = 0; i < 400; i++)
        submit(&bench, HOG, true, COPY_SIZE);
    for (int i = 0; i < 20; i++)
        submit(&bench, NEIGHBOUR, true, COPY_SIZE);
    assert_false(pipeline_has_room(&bench.pipeline));

    pipeline_advance(&bench.pipeline, SECOND);
    const struct profile *profile = bench.slices.open.items[0]->profile;
    assert_true(pipeline_has_room(&bench.pipeline));
    assert_true(bench.added[HOG] > 0 && bench.added[NEIGHBOUR] == 0);
    assert_int_equal(bench.added[HOG] + bench.pipeline.waiting.count, 420);
    assert_int_equal(test_tenant_cut(profile, "hog"), CUT_OUTER_FRAMES);
    assert_int_not_equal(test_tenant_cut(profile, "neighbour"), CUT_OUTER_FRAMES);
}

static bool linger(void *source, struct sample *sample, bool may_wait)
{
    (void)source;
    (void)sample;
    return !may_wait;
}

TEST(a_sample_lingers_only_while_its_slice_would_stay_open_anyway)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    submit(&bench, NEIGHBOUR, false, 0);
    bench.pipeline.waiting.items[0].complete_related = linger;
    pipeline_advance(&bench.pipeline, SECOND);
    assert_true(bench.added[NEIGHBOUR] == 0 && bench.pipeline.lingering_count == 1);

    const struct slice *slice = bench.slices.open.items[0];
    submit(&bench, HOG, true, 0);
    pipeline_advance(&bench.pipeline, slice->end);
    assert_int_equal(bench.added[NEIGHBOUR], 0);

    bench.functions.decoded_count = 1;
    pipeline_advance(&bench.pipeline, slice->end);
    assert_true(bench.added[NEIGHBOUR] == 1 && bench.added[HOG] == 1);
    assert_int_equal(slice->pending_count + slice->lingering_count + bench.pipeline.lingering_count,
                     0);
}

TEST(a_sample_from_after_the_stop_is_dropped)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    bench.slices.stop_time = SECOND;
    submit(&bench, NEIGHBOUR, false, 0);
    assert_int_equal(bench.pipeline.waiting.count, 0);
}

RUN_TESTS(CASE(a_sample_that_waits_holds_up_no_other),
          CASE(at_its_deadline_a_sample_goes_on_with_what_it_has),
          CASE(a_tenant_that_fills_the_pipeline_is_hurried_and_named_and_its_neighbour_is_not),
          CASE(a_sample_lingers_only_while_its_slice_would_stay_open_anyway),
          CASE(a_sample_from_after_the_stop_is_dropped))

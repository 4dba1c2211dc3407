/* Whatever GPU clients send, the memory is bounded, their time is kept and a neighbour is whole. */
#include "tests/unit/support/gpu_host.h"
#include "tests/unit/support/test.h"

/* What docs/profiles/gpu.md promises for any moment. */
#define MEMORY_LIMIT (96U << 20)
#define WORK_LENGTH 100

enum {
    PATH = 2,
    KERNEL,
    RANGE,
    THREAD,
    FIRST_FREE_KEY
};

/* The sanitizer's count, which owes nothing to the budget's own. */
size_t __sanitizer_get_current_allocated_bytes(void);

struct bench {
    struct gpu_host *host;
    struct gpu_job *neighbour;
    uint64_t next_key;
    uint32_t next_id[GPU_HOST_JOB_LIMIT + 1];
    size_t base_memory;
    size_t peak_memory;

    /* By pid. */
    uint64_t written[GPU_HOST_JOB_LIMIT + 1];
    uint64_t recorded[GPU_HOST_JOB_LIMIT + 1];
    uint64_t in_range[GPU_HOST_JOB_LIMIT + 1];
    uint64_t sealed_until;
    enum overrun_cut hogs_cut;
};

static void take_slice(void *context, const struct slice *slice)
{
    struct bench *bench = context;

    bench->sealed_until = slice->end;
    for (uint32_t pid = 1; pid <= bench->host->job_count; pid++) {
        bench->recorded[pid] += gpu_job_total(slice, pid, SOURCE_GPU, NULL);
        bench->in_range[pid] += gpu_job_total(slice, pid, SOURCE_GPU, "[nvtx: layer1]");
    }
    profile_for_each(&slice->profile->overruns, overrun) {
        assert_string_equal(profile_string(slice->profile, overrun->tenant), "hog");
        if (strstr(profile_string(slice->profile, overrun->resource), "GPU"))
            bench->hogs_cut = MAXIMUM(bench->hogs_cut, (enum overrun_cut)overrun->cut);
    }
}

/* The text is padded to `size`. */
static void define_name(struct gpu_job *job, uint32_t type, struct gpu_name name, const char *text,
                        size_t size)
{
    static struct {
        struct gpu_name name;
        char text[GPU_NAME_LIMIT + 1];
    } record;

    record.name = name;
    size = MAXIMUM(size, strlen(text));
    memset(record.text, 'x', size);
    memcpy(record.text, text, strlen(text));
    record.text[size] = '\0';
    gpu_job_write(job, type, &record, sizeof(name) + size + 1);
}

static void define_path(struct gpu_job *job, uint64_t key, uint16_t depth)
{
    static struct {
        struct shim_path path;
        struct unwind_frame frames[UNWIND_FRAME_LIMIT];
    } record;

    record.path =
        (struct shim_path){key, job->header->epoch, .native_count = depth, .status = UNWIND_WHOLE};
    for (size_t i = 0; i < depth; i++)
        record.frames[i].address = GPU_JOB_CODE + i;
    gpu_job_write(job, GPU_RECORD_PATH, &record,
                  sizeof(record.path) + depth * sizeof(*record.frames));
}

static void define_usual(struct gpu_job *job)
{
    define_path(job, PATH, 3);
    define_name(job, GPU_RECORD_NAME, (struct gpu_name){KERNEL}, "gemm", 0);
    define_name(job, GPU_RECORD_RANGE, (struct gpu_name){RANGE}, "layer1", 0);
    define_name(job, GPU_RECORD_THREAD, (struct gpu_name){THREAD, job->task.tid}, "main", 0);
}

static struct gpu_job *add_job(struct bench *bench, uint32_t user, const char *service)
{
    struct gpu_job *job = gpu_host_add_job(bench->host, user, service);

    define_usual(job);
    return job;
}

static uint32_t launch(struct bench *bench, struct gpu_job *job, uint64_t path, uint64_t range)
{
    struct gpu_launch record = {bench->host->now, path, range, THREAD,
                                bench->next_id[job->task.pid]++};

    gpu_job_write(job, GPU_RECORD_LAUNCH, &record, sizeof(record));
    return record.correlation;
}

/* As in the shim, the time of work that finds the ring full is counted. */
static void work(struct bench *bench, struct gpu_job *job, uint32_t id, uint64_t name)
{
    uint64_t end = bench->host->now += 2 * WORK_LENGTH;
    struct gpu_work record = {end - WORK_LENGTH, end, name, id, id};

    bench->written[job->task.pid] += WORK_LENGTH;
    if (!gpu_job_write(job, GPU_RECORD_WORK, &record, sizeof(record)))
        job->header->counters[GPU_DROPPED_TIME] += WORK_LENGTH;
}

static void begin(struct bench *bench, uint32_t measures)
{
    *bench =
        (struct bench){gpu_host_create(measures, take_slice, bench), .next_key = FIRST_FREE_KEY};
    bench->neighbour = add_job(bench, 1, "neighbour");
    bench->base_memory = __sanitizer_get_current_allocated_bytes();
}

static void take_turn(struct bench *bench, uint64_t elapsed)
{
    work(bench, bench->neighbour, launch(bench, bench->neighbour, PATH, RANGE), KERNEL);
    gpu_host_turn(bench->host, elapsed);
    bench->peak_memory = MAXIMUM(bench->peak_memory, __sanitizer_get_current_allocated_bytes());
    assert_in_range(bench->host->budget->bytes, 0, GPU_BUDGET_LIMIT);
}

static void finish(struct bench *bench)
{
    assert_in_range(gpu_host_stop(bench->host), 0, 4 * SECOND);
    assert_memory_equal(bench->recorded, bench->written, sizeof(bench->written));
    assert_int_equal(bench->in_range[1], bench->written[1]);
    assert_in_range(bench->peak_memory - bench->base_memory, 0, MEMORY_LIMIT);
    gpu_host_destroy(bench->host);
}

/* Some jobs of one tenant each call `send` so many times a turn. Returns what that tenant lost. */
static enum overrun_cut flood(size_t job_count, int turn_count, int call_count,
                              void (*send)(struct bench *bench, struct gpu_job *job))
{
    struct bench bench;

    begin(&bench, MEASURE_GPU_IDLE);
    for (size_t i = 0; i < job_count; i++)
        add_job(&bench, 2, "hog");

    for (int turn = 0; turn < turn_count; turn++) {
        for (size_t i = 1; i <= job_count; i++) {
            for (int call = 0; call < call_count; call++)
                send(&bench, &bench.host->jobs[i]);
        }
        take_turn(&bench, 50 * MILLISECOND);
    }
    finish(&bench);
    return bench.hogs_cut;
}

static void send_unused_names(struct bench *bench, struct gpu_job *job)
{
    define_name(job, GPU_RECORD_NAME, (struct gpu_name){bench->next_key++}, "", GPU_NAME_LIMIT);
    work(bench, job, launch(bench, job, PATH, 0), KERNEL);
}

static void send_launches_with_no_work(struct bench *bench, struct gpu_job *job)
{
    launch(bench, job, PATH, 0);
}

static void send_work_with_no_launch(struct bench *bench, struct gpu_job *job)
{
    work(bench, job, 7, KERNEL);
}

static void send_work_of_new_sites(struct bench *bench, struct gpu_job *job)
{
    work(bench, job, launch(bench, job, PATH, 0), bench->next_key++);
}

/* The launch that has no work keeps every later gap from being settled. */
static void send_deep_samples(struct bench *bench, struct gpu_job *job)
{
    work(bench, job, launch(bench, job, PATH, 0), KERNEL);
    launch(bench, job, PATH, 0);
    gpu_host_sample(bench->host, job, UNWIND_FRAME_LIMIT);
}

TEST(definitions_are_bounded)
{
    assert_int_equal(flood(8, 24, 60, send_unused_names), CUT_STACKS);
}

TEST(launches_that_get_no_work_are_bounded)
{
    assert_int_equal(flood(12, 6, 20000, send_launches_with_no_work), CUT_STACKS);
}

TEST(work_that_has_no_launch_is_bounded)
{
    assert_int_equal(flood(24, 3, 20000, send_work_with_no_launch), CUT_STACKS);
}

TEST(amounts_and_unsettled_gaps_are_bounded)
{
    assert_int_equal(flood(16, 3, 10000, send_work_of_new_sites), CUT_STACKS);
}

TEST(the_history_of_samples_is_bounded)
{
    assert_int_equal(flood(4, 30, 60, send_deep_samples), CUT_STACKS);
}

TEST(range_names_go_first_and_come_back)
{
    struct bench bench;

    begin(&bench, MEASURE_TIMELINE);
    struct gpu_job *hog = add_job(&bench, 2, "hog");
    bench.host->budget->bytes += GPU_BUDGET_LIMIT - (1U << 20);

    for (int i = 0; i < 5000; i++)
        define_name(hog, GPU_RECORD_RANGE, (struct gpu_name){bench.next_key++}, "", 255);
    uint64_t epoch = hog->header->epoch;
    take_turn(&bench, 50 * MILLISECOND);
    work(&bench, hog, launch(&bench, hog, PATH, RANGE), KERNEL);
    gpu_host_run(bench.host, 3 * SECOND);
    assert_true(bench.hogs_cut == CUT_NAMES && bench.recorded[2] > 0 && bench.in_range[2] == 0);

    gpu_host_run(bench.host, 10 * SECOND);
    assert_true(hog->header->epoch != epoch);
    define_usual(hog);
    work(&bench, hog, launch(&bench, hog, PATH, RANGE), KERNEL);
    finish(&bench);
    assert_int_equal(bench.in_range[2], WORK_LENGTH);
}

/* Every job but the neighbour launches by many paths that it has not sent before. */
static void train(struct bench *bench)
{
    for (int path = 1; path <= 2000; path++, bench->next_key++) {
        for (size_t i = 1; i < bench->host->job_count; i++) {
            struct gpu_job *job = &bench->host->jobs[i];

            define_path(job, bench->next_key, 150);
            work(bench, job, launch(bench, job, bench->next_key, RANGE), KERNEL);
        }
        if (path % 100 == 0)
            take_turn(bench, 50 * MILLISECOND);
    }
    gpu_host_run(bench->host, 3 * SECOND);
}

TEST(eight_ranks_with_thousands_of_paths_lose_nothing_though_another_reader_comes)
{
    struct bench bench;

    begin(&bench, MEASURE_GPU_IDLE);
    for (int rank = 0; rank < 8; rank++)
        add_job(&bench, 2, "hog");

    train(&bench);
    assert_int_equal(bench.hogs_cut, CUT_NONE);
    for (size_t i = 1; i <= 8; i++)
        bench.host->jobs[i].header->epoch = bench.host->now;
    train(&bench);

    finish(&bench);
    assert_memory_equal(bench.in_range, bench.written, sizeof(bench.written));
}

TEST(a_flood_takes_only_part_of_a_turn_and_holds_no_slice_open)
{
    struct bench bench;

    begin(&bench, 0);
    struct gpu_job *hog = add_job(&bench, 2, "hog");
    bench.host->clock_step = MILLISECOND / 10;

    for (int turn = 0; turn < 100; turn++) {
        for (int i = 0; i < 20000; i++)
            gpu_job_write(hog, GPU_RECORD_WORK, &(struct gpu_work){0}, sizeof(struct gpu_work));

        uint64_t began = bench.host->now + 50 * MILLISECOND;
        take_turn(&bench, 50 * MILLISECOND);
        assert_in_range(bench.host->now - began, 0, 20 * MILLISECOND);
        assert_true(hog->client->is_behind);
    }
    assert_in_range(bench.host->now - bench.sealed_until, 0, 2500 * MILLISECOND);
    finish(&bench);
}

TEST(a_job_is_charged_to_its_true_tenant_once_its_cgroup_is_known)
{
    struct bench bench;

    begin(&bench, 0);
    struct gpu_client *first = add_job(&bench, 2, "hog")->client;
    struct gpu_client *second = add_job(&bench, 3, "hog")->client;
    assert_ptr_not_equal(first->account.tenant, second->account.tenant);

    cgroup_labels_parse("0::/user.slice/user-2.slice/other", &second->process->labels->cgroup);
    take_turn(&bench, SECOND);
    assert_ptr_equal(first->account.tenant, second->account.tenant);
    assert_int_equal(first->account.tenant->bytes, first->account.bytes + second->account.bytes);
    finish(&bench);
}

RUN_TESTS(CASE(a_job_is_charged_to_its_true_tenant_once_its_cgroup_is_known),
          CASE(definitions_are_bounded), CASE(launches_that_get_no_work_are_bounded),
          CASE(work_that_has_no_launch_is_bounded), CASE(amounts_and_unsettled_gaps_are_bounded),
          CASE(the_history_of_samples_is_bounded), CASE(range_names_go_first_and_come_back),
          CASE(eight_ranks_with_thousands_of_paths_lose_nothing_though_another_reader_comes),
          CASE(a_flood_takes_only_part_of_a_turn_and_holds_no_slice_open))

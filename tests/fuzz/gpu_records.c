/*
 * Shims' buffers, through the collector's GPU source and pipeline to sealed profiles. The input is
 * a run of steps for two jobs: records, which get the check words that no mutation would find, the
 * passing of time, and damage to the header. A third job behaves well throughout.
 */
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"
#include "tests/unit/support/gpu_host.h"

#define FUZZED_JOB_COUNT 2
#define STEP_LIMIT 128
#define STOP_LIMIT (5 * SECOND)

/* The neighbour needs less than this, so it is never the largest when this much is in use. */
#define SMALLEST_ROOM (24U << 10)
#define NEIGHBOUR_KERNEL "neighbour's kernel"
#define NEIGHBOUR_WORK 1000

struct options {
    uint8_t wants_gaps;
    uint8_t wants_events;
    /* In KiB beyond the smallest: how much of the budget is free. */
    uint8_t room;
    /* In tens of microseconds. */
    uint8_t clock_step;
};

/* Any other value is a record's type. */
enum step {
    /* These two have their times moved into the recording, so that the total is known. */
    STEP_LAUNCH = 0x80,
    STEP_WORK,
    STEP_WAIT,
    STEP_SWITCH_JOB,
    /* Writes the last record many times more, with other keys and ids. */
    STEP_REPEAT,
    STEP_DROP_WORK,
    STEP_SAMPLE,
    STEP_SCRIBBLE,
};

struct account {
    uint64_t written;
    uint64_t recorded;
    uint64_t in_events;
    uint64_t idle;
    /* It has written something whose time is not known. */
    bool is_wild;
};

struct run {
    struct gpu_host *host;
    size_t job;
    struct account accounts[FUZZED_JOB_COUNT + 1];
    uint64_t neighbours_whole;
    uint64_t sealed_until;

    uint8_t last_type;
    struct buffer last_record;
};

static void check_events(struct run *run, const struct slice *slice)
{
    vector_for_each(&slice->events.events, event) {
        if (event->kind != TRACE_GPU_WORK)
            continue;

        REQUIRE(event->total > 0 && event->total < slice->profile->totals.count);
        REQUIRE(slice->profile->totals.items[event->total].stream == slice->streams[SOURCE_GPU]);
        run->accounts[event->pid - 1].in_events += event->duration;
    }
}

static void check_slice(void *context, const struct slice *slice)
{
    struct run *run = context;

    REQUIRE(slice->begin == run->sealed_until && slice->pending_count == 0);
    run->sealed_until = slice->end;
    fuzz_check_profile(slice->profile);
    check_events(run, slice);

    for (uint32_t i = 0; i <= FUZZED_JOB_COUNT; i++) {
        run->accounts[i].recorded += gpu_job_total(slice, i + 1, SOURCE_GPU, NULL);
        run->accounts[i].idle += gpu_job_total(slice, i + 1, SOURCE_GPU_IDLE, NULL);
    }
    run->neighbours_whole += gpu_job_total(slice, FUZZED_JOB_COUNT + 1, SOURCE_GPU, "[gpu:launch]");
    REQUIRE(gpu_job_total(slice, FUZZED_JOB_COUNT + 1, SOURCE_GPU, NEIGHBOUR_KERNEL) ==
            gpu_job_total(slice, FUZZED_JOB_COUNT + 1, SOURCE_GPU, NULL));
}

#define WRITE(job, type, record) gpu_job_write(job, type, &(record), sizeof(record))

/* Its keys are small, so that the others are likely to use the same ones. */
static void launch_in_neighbour(struct run *run)
{
    static const struct {
        struct gpu_name name;
        char text[24];
    } name = {{3}, NEIGHBOUR_KERNEL};
    struct gpu_job *job = &run->host->jobs[FUZZED_JOB_COUNT];
    struct account *account = &run->accounts[FUZZED_JOB_COUNT];
    uint32_t id = (uint32_t)(account->written / NEIGHBOUR_WORK);
    uint64_t now = run->host->now += NEIGHBOUR_WORK;

    if (id == 16)
        return;
    WRITE(job, GPU_RECORD_PATH, ((struct shim_path){1, .status = UNWIND_WHOLE}));
    WRITE(job, GPU_RECORD_NAME, name);
    WRITE(job, GPU_RECORD_LAUNCH,
          ((struct gpu_launch){now - NEIGHBOUR_WORK, 1, .correlation = id}));
    WRITE(job, GPU_RECORD_WORK, ((struct gpu_work){now - NEIGHBOUR_WORK, now, 3, id, id}));
    account->written += NEIGHBOUR_WORK;
}

static uint64_t within_recording(const struct run *run, uint64_t age)
{
    return run->host->now - age % (run->host->now - GPU_HOST_ORIGIN);
}

static void write_record(struct run *run, uint8_t type, struct cursor body)
{
    struct gpu_job *job = &run->host->jobs[run->job];
    struct account *account = &run->accounts[run->job];

    if (type == STEP_LAUNCH) {
        struct gpu_launch launch = cursor_value(&body, struct gpu_launch);

        launch.time = within_recording(run, launch.time);
        WRITE(job, GPU_RECORD_LAUNCH, launch);
    } else if (type == STEP_WORK) {
        struct gpu_work work = cursor_value(&body, struct gpu_work);
        uint64_t times[] = {within_recording(run, work.begin), within_recording(run, work.end)};

        work.begin = MINIMUM(times[0], times[1]);
        work.end = MAXIMUM(times[0], times[1]);
        work.device %= GPU_DEVICE_LIMIT;
        account->written += WRITE(job, GPU_RECORD_WORK, work) ? work.end - work.begin : 0;
    } else {
        gpu_job_write(job, type, body.next, body.left);
        account->is_wild |= type == GPU_RECORD_WORK || type == 0;
    }
}

/* The first byte says how often, and the rest which of the record's bytes count up. */
static void repeat_record(struct run *run, struct cursor body)
{
    struct buffer *record = &run->last_record;

    for (unsigned left = cursor_u8(&body); left > 0 && record->count > 0; left--) {
        for (size_t i = 0; i < MINIMUM(body.left, 4UL); i++)
            record->items[body.next[i] % record->count]++;
        write_record(run, run->last_type, fuzz_bytes_of(record));
    }
}

static void scribble(struct run *run, struct cursor body)
{
    size_t offset = cursor_u16(&body) % sizeof(struct gpu_header);

    cursor_read(&body, (char *)run->host->jobs[run->job].header + offset,
                MINIMUM(body.left, sizeof(struct gpu_header) - offset));
    run->accounts[run->job].is_wild = true;
}

/* It is long enough for the source to read. */
static void let_time_pass(struct run *run, uint8_t length)
{
    launch_in_neighbour(run);
    gpu_host_turn(run->host, (2 + length) * 50 * MILLISECOND);
    REQUIRE(run->host->budget->bytes <= GPU_BUDGET_LIMIT);
}

static void take_step(struct run *run, uint8_t type, struct cursor body)
{
    struct gpu_job *job = &run->host->jobs[run->job];

    if (type == STEP_WAIT) {
        let_time_pass(run, cursor_u8(&body));
    } else if (type == STEP_SWITCH_JOB) {
        run->job = (run->job + 1) % FUZZED_JOB_COUNT;
    } else if (type == STEP_REPEAT) {
        repeat_record(run, body);
    } else if (type == STEP_DROP_WORK) {
        uint16_t length = cursor_u16(&body);

        job->header->counters[GPU_DROPPED_WORK]++;
        job->header->counters[GPU_DROPPED_TIME] += length;
        run->accounts[run->job].written += length;
    } else if (type == STEP_SAMPLE) {
        gpu_host_sample(run->host, job, cursor_u8(&body));
    } else if (type == STEP_SCRIBBLE) {
        scribble(run, body);
    } else {
        run->last_type = type;
        run->last_record.count = 0;
        buffer_append(&run->last_record, body.next, body.left);
        write_record(run, type, body);
    }
}

static void check_totals(const struct run *run)
{
    const struct slices *slices = &run->host->slices;

    REQUIRE(run->sealed_until == slices->stop_time);
    REQUIRE(run->neighbours_whole == run->accounts[FUZZED_JOB_COUNT].written);

    for (size_t i = 0; i <= FUZZED_JOB_COUNT; i++) {
        const struct account *account = &run->accounts[i];

        REQUIRE(account->is_wild || account->recorded == account->written);
        REQUIRE(account->in_events <= account->recorded);
        REQUIRE(account->idle <= GPU_DEVICE_LIMIT * (slices->stop_time - slices->origin));
    }
}

void fuzz_one(struct cursor input)
{
    struct options options = cursor_value(&input, struct options);
    struct run run = {.sealed_until = GPU_HOST_ORIGIN};
    struct gpu_host *host = run.host = gpu_host_create(
        (options.wants_gaps ? MEASURE_GPU_IDLE : 0) | (options.wants_events ? MEASURE_TIMELINE : 0),
        check_slice, &run);

    for (uint32_t user = 0; user <= FUZZED_JOB_COUNT; user++)
        gpu_host_add_job(host, user, "job");
    host->budget->bytes += GPU_BUDGET_LIMIT - SMALLEST_ROOM - options.room * 1024U;
    host->clock_step = options.clock_step * 10000U;
    let_time_pass(&run, 0);

    for (int step = 0; step < STEP_LIMIT && input.left > 0; step++) {
        uint8_t type = cursor_u8(&input);
        AUTO_PART struct cursor body = fuzz_take_part(&input);

        take_step(&run, type, body);
    }

    host->clock_step = 0;
    REQUIRE(gpu_host_stop(host) < STOP_LIMIT);
    check_totals(&run);
    gpu_host_destroy(host);
    vector_deinit(&run.last_record);
}

#define APPEND_STEP(seed, type, ...) \
    do { \
        vector_push(seed, (char)(type)); \
        fuzz_append_part(seed, &(__VA_ARGS__), sizeof(__VA_ARGS__)); \
    } while (0)

struct name {
    struct gpu_name name;
    char text[16];
};

static void append_definitions(struct buffer *seed)
{
    static const struct {
        struct shim_path path;
        struct unwind_frame native[2];
        struct runtime_frame python;
        struct runtime_chain chain;
        struct runtime_frame frame;
    } paths[] = {{{1, 0, 2, 1, 0, UNWIND_WHOLE},
                  {{GPU_JOB_CODE, 8}, {GPU_JOB_CODE + 1, 32}},
                  {.key = 2, .anchor = 16, .ends_run = true},
                  {.frame_count = 1, .runtime = RUNTIME_RUBY},
                  {.key = 8, .ends_run = true}},
                 {{7, 0, 2, 0, 1, UNWIND_WHOLE},
                  {{GPU_JOB_CODE}, {3}},
                  {.key = 2, .anchor = 16, .ends_run = true},
                  {.frame_count = 1, .runtime = RUNTIME_PHP}}};
    static const struct {
        struct gpu_function function;
        char bytes[8];
    } function = {{8, RUNTIME_RUBY, 8}};
    static const struct {
        struct shim_code code;
        char parts[8];
    } code = {{2, 1, 11, {1, 4, 2}, {1, 1, 1}}, "fa.py\x80"};

    APPEND_STEP(seed, GPU_RECORD_PATH, paths[0]);
    APPEND_STEP(seed, GPU_RECORD_PATH, paths[1]);
    APPEND_STEP(seed, GPU_RECORD_CODE, code);
    APPEND_STEP(seed, GPU_RECORD_FUNCTION, function);
    APPEND_STEP(seed, GPU_RECORD_NAME, (struct name){{3}, "kernel"});
    APPEND_STEP(seed, GPU_RECORD_THREAD, (struct name){{4, 1}, "main"});
    APPEND_STEP(seed, GPU_RECORD_RANGE, (struct name){{5}, "step 1"});
    APPEND_STEP(seed, GPU_RECORD_RANGE, (struct name){{6, 5}, "a, id = 0x10f"});
}

static void append_launches(struct buffer *seed)
{
    APPEND_STEP(seed, STEP_LAUNCH, (struct gpu_launch){900, 1, 6, 4, 5});
    APPEND_STEP(seed, STEP_LAUNCH, (struct gpu_launch){900, 1, 6, 4, 6, GPU_LAUNCH_MAYBE_NONE});
    APPEND_STEP(seed, STEP_WORK, (struct gpu_work){800, 100, 3, 9, 6});
    APPEND_STEP(seed, STEP_WAIT, (uint8_t){4});
    APPEND_STEP(seed, STEP_SAMPLE, (uint8_t){3});
    APPEND_STEP(seed, STEP_WAIT, (uint8_t){4});
    APPEND_STEP(seed, STEP_LAUNCH, (struct gpu_launch){900, 7, 5, 4, 69, GPU_LAUNCH_MANY});
    APPEND_STEP(seed, STEP_WORK, (struct gpu_work){800, 100, 3, 69, 69});
}

static void append_floods(struct buffer *seed)
{
    APPEND_STEP(seed, GPU_RECORD_RANGE, (struct name){{20, 5}, "op 0"});
    APPEND_STEP(seed, STEP_REPEAT, (uint8_t[]){200, 0, 19});
    APPEND_STEP(seed, GPU_RECORD_NAME, (struct name){{256}, "other"});
    APPEND_STEP(seed, STEP_REPEAT, (uint8_t[]){250, 0});
    APPEND_STEP(seed, STEP_LAUNCH, (struct gpu_launch){900, 1, 20, 4, 256});
    APPEND_STEP(seed, STEP_REPEAT, (uint8_t[]){200, 16, 32});
    APPEND_STEP(seed, STEP_WORK, (struct gpu_work){800, 100, 3, 256, 256});
    APPEND_STEP(seed, STEP_REPEAT, (uint8_t[]){250, 1, 16, 24});
    APPEND_STEP(seed, STEP_DROP_WORK, (uint16_t){77});
    APPEND_STEP(seed, STEP_WAIT, (uint8_t){30});
}

void fuzz_make_seeds(void)
{
    static const struct options options[] = {{0, 0, 255}, {1, 0, 0}, {1, 1, 30, 200}};

    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        AUTO_BUFFER struct buffer seed = {0};

        buffer_append_value(&seed, options[i]);
        append_definitions(&seed);
        append_launches(&seed);
        fuzz_seed(seed.items, seed.count);

        append_floods(&seed);
        fuzz_seed(seed.items, seed.count);

        APPEND_STEP(&seed, STEP_SWITCH_JOB, (uint8_t){0});
        APPEND_STEP(&seed, GPU_RECORD_WORK, (struct gpu_work){SECOND, GPU_HOST_ORIGIN + SECOND});
        APPEND_STEP(&seed, STEP_SCRIBBLE, (uint16_t[]){offsetof(struct gpu_header, head), 999});
        APPEND_STEP(&seed, STEP_WAIT, (uint8_t){50});
        APPEND_STEP(&seed, STEP_SCRIBBLE,
                    (uint16_t[]){offsetof(struct gpu_header, state), GPU_SHIM_EXITED});
        APPEND_STEP(&seed, STEP_WAIT, (uint8_t){50});
        fuzz_seed(seed.items, seed.count);
    }
}

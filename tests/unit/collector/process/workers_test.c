#include <semaphore.h>

#include "daemon/collector/process/workers.h"
#include "lib/base/clock.h"
#include "tests/unit/support/test.h"

/* To tell "ends" from "hangs". */
#define PATIENCE (60 * SECOND)
#define CROWD 9

struct test_job {
    struct worker_job job;
    /* It hangs until this is posted, unless it is NULL. */
    sem_t *gate;
    _Atomic bool has_started;
    /* From 1, or 0 until it has finished. */
    size_t place;
};

struct bench {
    struct workers *workers;
    sem_t gate;
    size_t submitted_count;
    size_t finished_count;
};

static void run(struct worker_job *base)
{
    struct test_job *job = (struct test_job *)base;

    worker_job_set_on_device(base, true);
    job->has_started = true;
    if (job->gate)
        sem_wait(job->gate);
}

static void finish(struct worker_job *base, void *context)
{
    ((struct test_job *)base)->place = ++((struct bench *)context)->finished_count;
}

static void bench_init(struct bench *bench)
{
    *bench = (struct bench){0};
    sem_init(&bench->gate, 0, 0);
    assert_int_equal(workers_create(&bench->workers), 0);
}

#define turn_until(bench, condition) \
    for (uint64_t deadline = clock_now() + PATIENCE; !(condition); usleep(1000)) { \
        assert_true(clock_now() < deadline); \
        workers_collect((bench)->workers); \
        workers_finish((bench)->workers, bench); \
    }

static void bench_deinit(struct bench *bench)
{
    for (size_t i = 0; i < bench->submitted_count; i++)
        sem_post(&bench->gate);
    workers_destroy(bench->workers, bench);
    assert_int_equal(bench->finished_count, bench->submitted_count);
}

static int submit(struct bench *bench, struct test_job *job, struct worker_job owners, bool hangs)
{
    *job = (struct test_job){{run, finish, owners.pid, owners.tenant, owners.device},
                             hangs ? &bench->gate : NULL};

    int error = workers_submit(bench->workers, &job->job);
    bench->submitted_count += !error;
    return error;
}

/* Hangs a crowd of jobs that share the owners given, and returns how many of them got a worker. */
static size_t count_workers_taken(struct worker_job shared)
{
    struct bench bench;
    struct test_job crowd[CROWD];
    struct test_job neighbour;
    size_t count = 0;

    bench_init(&bench);
    for (uint32_t i = 0; i < CROWD; i++) {
        struct worker_job owners = {.pid = shared.pid ?: 100 + i,
                                    .tenant = shared.tenant ?: 100 + i,
                                    .device = shared.device};

        submit(&bench, &crowd[i], owners, true);
        turn_until(&bench, crowd[0].has_started);
    }
    submit(&bench, &neighbour, (struct worker_job){.pid = 2, .tenant = 2, .device = 2}, false);
    turn_until(&bench, neighbour.place);

    for (size_t i = 0; i < CROWD; i++)
        count += crowd[i].has_started;
    bench_deinit(&bench);
    return count;
}

TEST(a_process_holds_up_one_worker)
{
    assert_int_equal(count_workers_taken((struct worker_job){.pid = 1}), 1);
}

TEST(a_device_holds_up_one_worker)
{
    assert_int_equal(count_workers_taken((struct worker_job){.device = 1}), 1);
}

TEST(a_tenant_holds_up_a_few_workers)
{
    assert_int_equal(count_workers_taken((struct worker_job){.tenant = 1}), WORKERS_PER_TENANT);
}

TEST(a_process_whose_file_hangs_gets_its_other_jobs_done_and_the_device_is_listed)
{
    struct bench bench;
    struct test_job stuck;
    struct test_job other;
    AUTO_VECTOR struct device_list devices = {0};
    uint64_t before = clock_now();

    bench_init(&bench);
    submit(&bench, &stuck, (struct worker_job){.pid = 1, .tenant = 1, .device = 7}, true);
    submit(&bench, &other, (struct worker_job){.pid = 1, .tenant = 1, .device = 8}, false);
    turn_until(&bench, other.place);

    workers_list_devices(bench.workers, before, &devices);
    assert_int_equal(devices.count, 0);
    workers_list_devices(bench.workers, clock_now(), &devices);
    assert_int_equal(devices.count, 1);
    assert_int_equal(devices.items[0], 7);
    bench_deinit(&bench);
}

TEST(a_tenant_cannot_fill_the_queue)
{
    struct bench bench;
    AUTO_FREE struct test_job *jobs = NEW_ARRAY(struct test_job, WAITING_JOBS_PER_TENANT + 2);
    struct test_job neighbour;
    struct worker_job owners = {.pid = 1, .tenant = 1};

    bench_init(&bench);
    submit(&bench, &jobs[0], owners, true);
    turn_until(&bench, jobs[0].has_started);
    for (size_t i = 1; i <= WAITING_JOBS_PER_TENANT; i++)
        assert_int_equal(submit(&bench, &jobs[i], owners, false), 0);

    assert_int_equal(submit(&bench, &jobs[WAITING_JOBS_PER_TENANT + 1], owners, false), -EAGAIN);
    assert_int_equal(submit(&bench, &neighbour, (struct worker_job){.pid = 2, .tenant = 2}, false),
                     0);
    turn_until(&bench, neighbour.place);
    bench_deinit(&bench);
}

TEST(a_tenant_that_has_had_much_time_lets_a_later_job_go_first)
{
    struct bench bench;
    struct test_job jobs[3];
    struct worker_job greedy = {.pid = 1, .tenant = 1};

    bench_init(&bench);
    submit(&bench, &jobs[0], greedy, true);
    turn_until(&bench, jobs[0].has_started);
    submit(&bench, &jobs[1], greedy, false);
    submit(&bench, &jobs[2], (struct worker_job){.pid = 2, .tenant = 2}, false);

    /* With no turn meanwhile, there is still one worker. */
    usleep(300000);
    sem_post(&bench.gate);
    while (!jobs[1].has_started)
        usleep(1000);

    turn_until(&bench, bench.finished_count == 3);
    assert_true(jobs[2].place < jobs[1].place);
    bench_deinit(&bench);
}

RUN_TESTS(CASE(a_process_holds_up_one_worker), CASE(a_device_holds_up_one_worker),
          CASE(a_tenant_holds_up_a_few_workers),
          CASE(a_process_whose_file_hangs_gets_its_other_jobs_done_and_the_device_is_listed),
          CASE(a_tenant_cannot_fill_the_queue),
          CASE(a_tenant_that_has_had_much_time_lets_a_later_job_go_first))

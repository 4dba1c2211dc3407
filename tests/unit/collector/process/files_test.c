#include <fcntl.h>
#include <semaphore.h>

#include "daemon/collector/process/files/files.h"
#include "lib/base/file.h"
#include "tests/unit/support/test.h"

#define PATIENCE (60 * SECOND)
#define DEVICE 0xfff00
#define OPEN_LIMIT 4

enum {
    HOSTS_MOUNT,
    FIRST_MOUNT,
    SECOND_MOUNT
};

struct bench {
    struct workers *workers;
    struct incidents incidents;
    struct files files;
    struct process *users[2];
    struct map forgotten;
    uint64_t now;
};

#define turn_until(bench, condition) \
    for (uint64_t deadline = clock_now() + PATIENCE; !(condition); usleep(1000)) { \
        assert_true(clock_now() < deadline); \
        workers_collect((bench)->workers); \
        workers_finish((bench)->workers, NULL); \
    }

static void bench_init(struct bench *bench)
{
    *bench = (struct bench){.now = clock_now()};
    assert_int_equal(workers_create(&bench->workers), 0);
    files_init(&bench->files, bench->workers, &bench->incidents, OPEN_LIMIT);

    for (uint32_t i = 0; i < ARRAY_SIZE(bench->users); i++) {
        bench->users[i] = NEW(struct process);
        *bench->users[i] =
            (struct process){1, 100 + i, .until = FOREVER, .space = address_space_create()};
    }
}

static void bench_deinit(struct bench *bench)
{
    files_deinit(&bench->files);
    workers_destroy(bench->workers, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(bench->users); i++)
        process_release(bench->users[i]);
    map_deinit(&bench->forgotten);
}

static struct file *add(struct bench *bench, uint64_t inode, uint64_t mount, size_t user)
{
    struct opening opening = {file_create_sealed("file", "x", 1), -1, {DEVICE, inode}, mount};
    struct file_user by = {bench->users[user], 1000 + (uint32_t)user, DEVICE};

    return files_get(&bench->files, files_add(&bench->files, &opening, by, bench->now));
}

static bool pass_seconds(struct bench *bench, int count)
{
    bool wants_names = false;

    for (int i = 0; i < count; i++) {
        bench->now += SECOND;
        wants_names = files_sweep(&bench->files, bench->now, &bench->forgotten);
    }
    return wants_names;
}

static bool is_released(const struct bench *bench, const struct file *file)
{
    return bench->files.released.count == 1 && bench->files.released.items[0] == file->handle;
}

TEST(an_idle_file_is_closed_by_a_worker_and_later_forgotten)
{
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, HOSTS_MOUNT, 0);
    uint32_t handle = file->handle;
    int descriptor = file->descriptor;

    pass_seconds(&bench, 9);
    assert_ptr_equal(files_get_open(&bench.files, handle), file);
    pass_seconds(&bench, 2);
    assert_null(files_get_open(&bench.files, handle));

    /* A file in memory has no name, so it counts as deleted. */
    turn_until(&bench, file->is_deleted);
    assert_int_equal(fcntl(descriptor, F_GETFD), -1);
    assert_int_equal(bench.files.released.count, 0);

    pass_seconds(&bench, 120);
    assert_null(files_get(&bench.files, handle));
    assert_non_null(map_get(&bench.forgotten, handle));
    bench_deinit(&bench);
}

TEST(a_file_leaves_its_mount_once_the_last_process_has_gone_and_it_is_named)
{
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, FIRST_MOUNT, 0);
    add(&bench, 2, FIRST_MOUNT, 1);
    file->last_sampled = bench.now;

    bench.users[0]->has_exited = true;
    assert_false(pass_seconds(&bench, 3));
    assert_int_equal(bench.files.open_count, 2);

    bench.users[1]->has_exited = true;
    assert_true(pass_seconds(&bench, 1));
    assert_true(bench.files.open_count == 2 && bench.files.released.count == 0);

    bench.files.named_until = bench.now;
    assert_false(pass_seconds(&bench, 1));
    assert_true(bench.files.open_count == 0 && bench.files.released.count == 2);
    bench_deinit(&bench);
}

TEST(a_visitor_by_another_mount_leaves_nothing_behind)
{
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, FIRST_MOUNT, 0);
    int descriptor = file->descriptor;

    assert_ptr_equal(add(&bench, 1, SECOND_MOUNT, 1), file);
    bench.users[1]->has_exited = true;
    pass_seconds(&bench, 3);
    assert_true(file->descriptor == descriptor && file->mount == FIRST_MOUNT);
    assert_true(bench.files.open_count == 1 && bench.files.released.count == 0);
    bench_deinit(&bench);
}

TEST(a_file_that_is_still_in_use_moves_to_a_mount_that_has_a_process)
{
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, FIRST_MOUNT, 0);
    bench.users[0]->has_exited = true;
    pass_seconds(&bench, 1);
    assert_true(file->leaving_since && file->descriptor >= 0);

    assert_ptr_equal(add(&bench, 1, SECOND_MOUNT, 1), file);
    pass_seconds(&bench, 3);
    assert_true(file->descriptor >= 0 && file->mount == SECOND_MOUNT && !file->leaving_since);
    assert_true(is_released(&bench, file));
    bench_deinit(&bench);
}

TEST(a_full_table_closes_named_files_first_and_counts_the_others)
{
    struct file *files[OPEN_LIMIT + 2];
    struct bench bench;

    bench_init(&bench);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        bench.now++;
        files[i] = add(&bench, 1 + i, HOSTS_MOUNT, 0);
        files[i]->last_sampled = i == 2 ? 0 : bench.now;
        assert_int_equal(bench.incidents.counts[LOSS_FILE_TABLE_FULL], i == OPEN_LIMIT + 1);
    }

    assert_int_equal(bench.files.open_count, OPEN_LIMIT);
    assert_true(files[2]->descriptor < 0 && files[0]->descriptor < 0);
    bench_deinit(&bench);
}

TEST(a_full_table_closes_the_files_of_the_tenant_that_holds_most)
{
    struct bench bench;

    bench_init(&bench);
    struct file *neighbours = add(&bench, 1, HOSTS_MOUNT, 1);
    for (uint64_t inode = 2; inode < 5 * OPEN_LIMIT; inode++) {
        bench.now++;
        add(&bench, inode, HOSTS_MOUNT, 0)->last_sampled = bench.now;
    }
    assert_true(neighbours->descriptor >= 0);

    /* Once it has been named and is no longer used, it is the cheapest to close. */
    bench.files.named_until = neighbours->last_used + 1;
    add(&bench, 100, HOSTS_MOUNT, 0);
    assert_true(neighbours->descriptor < 0);
    bench_deinit(&bench);
}

TEST(a_copy_is_never_the_hosts_file)
{
    struct opening copy = {file_create_sealed("file", "x", 1), -1, {DEVICE, 1}, .is_copy = true};
    struct bench bench;

    bench_init(&bench);
    struct file_user in_usr = {bench.users[0], 1000, DEVICE, true};
    uint32_t handle = files_add(&bench.files, &copy, in_usr, bench.now);
    assert_int_not_equal(files_get(&bench.files, handle)->tenant, HOST_TENANT);
    bench_deinit(&bench);
}

static sem_t gate;

static void hang_on_device(struct worker_job *job)
{
    worker_job_set_on_device(job, true);
    sem_wait(&gate);
}

static void do_nothing(struct worker_job *job, void *context)
{
    (void)job;
    (void)context;
}

TEST(a_file_is_out_of_reach_just_while_its_device_does_not_answer)
{
    struct worker_job job = {hang_on_device, do_nothing, .device = DEVICE};
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, HOSTS_MOUNT, 0);
    sem_init(&gate, 0, 0);
    workers_submit(bench.workers, &job);
    assert_false(files_check(&bench.files, file, bench.now));

    turn_until(&bench, files_check(&bench.files, file, clock_now() + DEVICE_PATIENCE));
    assert_null(files_get_open(&bench.files, file->handle));
    assert_false(devices_is_hung(&bench.files.devices, DEVICE + 1));

    sem_post(&gate);
    turn_until(&bench, !files_check(&bench.files, file, clock_now() + DEVICE_PATIENCE));
    assert_ptr_equal(files_get_open(&bench.files, file->handle), file);
    bench_deinit(&bench);
}

static bool finish_jobs(struct bench *bench)
{
    bool is_idle = !workers_has_job_for(bench->workers, 0);

    workers_collect(bench->workers);
    workers_finish(bench->workers, NULL);
    return is_idle;
}

TEST(a_tenant_whose_workers_are_stuck_gets_no_more_by_checks_or_closes)
{
    struct worker_job jobs[WORKERS_PER_TENANT];
    struct bench bench;

    bench_init(&bench);
    struct file *file = add(&bench, 1, FIRST_MOUNT, 0);
    struct file *neighbours = add(&bench, 2, FIRST_MOUNT, 1);
    sem_init(&gate, 0, 0);
    for (size_t i = 0; i < WORKERS_PER_TENANT; i++) {
        jobs[i] = (struct worker_job){hang_on_device, do_nothing, .tenant = file->tenant};
        workers_submit(bench.workers, &jobs[i]);
    }

    int next_descriptor = dup(0);
    close(next_descriptor);
    files_check(&bench.files, file, bench.now);
    files_close(&bench.files, file->handle);
    files_close(&bench.files, neighbours->handle);
    closer_flush(&bench.files.closer);

    /* The check still has its own descriptor when the job behind it is done. */
    turn_until(&bench, neighbours->is_deleted);
    assert_false(file->is_deleted);
    assert_int_not_equal(fcntl(next_descriptor, F_GETFD), -1);

    for (size_t i = 0; i < WORKERS_PER_TENANT; i++)
        sem_post(&gate);
    turn_until(&bench, file->is_deleted && fcntl(next_descriptor, F_GETFD) < 0);
    turn_until(&bench, finish_jobs(&bench));
    bench_deinit(&bench);
}

RUN_TESTS(CASE(a_full_table_closes_the_files_of_the_tenant_that_holds_most),
          CASE(a_copy_is_never_the_hosts_file),
          CASE(a_tenant_whose_workers_are_stuck_gets_no_more_by_checks_or_closes),
          CASE(an_idle_file_is_closed_by_a_worker_and_later_forgotten),
          CASE(a_file_leaves_its_mount_once_the_last_process_has_gone_and_it_is_named),
          CASE(a_visitor_by_another_mount_leaves_nothing_behind),
          CASE(a_file_that_is_still_in_use_moves_to_a_mount_that_has_a_process),
          CASE(a_full_table_closes_named_files_first_and_counts_the_others),
          CASE(a_file_is_out_of_reach_just_while_its_device_does_not_answer))

#include <semaphore.h>

#include "daemon/collector/process/files/refused_files.h"
#include "daemon/collector/process/files/user_reader.h"
#include "lib/base/file.h"
#include "tests/unit/support/test.h"

#define PATIENCE (60 * SECOND)
#define MEBIBYTE (1ULL << 20)
#define FILE_LIMIT 16

enum {
    HOG = 1000,
    NEIGHBOUR
};

enum {
    SOUND_DEVICE = 0xfff00,
    /* A read waits for the gate, and then times out. */
    HUNG_DEVICE,
    /* A copy takes over a second, and then fails. */
    FAILING_DEVICE
};

static sem_t gate;

struct bench {
    struct workers *workers;
    struct incidents incidents;
    struct files files;
    struct refused_files refused;
    struct process *process;
    struct mapped_file *mapped[FILE_LIMIT];
    size_t mapped_count;
};

/* Replaces the reader. A file is as large as its mapping, though its copy takes no memory. */
int user_reader_read(struct spawner *spawner, const struct mapped_file_query *query,
                     struct user_read *read)
{
    (void)spawner;
    read->descriptor = -1;
    read->identity = (struct file_identity){query->device, query->inode, .size = query->end};
    if (query->device == HUNG_DEVICE) {
        sem_wait(&gate);
        return -ETIMEDOUT;
    }
    if (read->identity.size > read->size_limit)
        return -EFBIG;
    if (query->device == FAILING_DEVICE) {
        usleep(1100000);
        return -ESTALE;
    }

    read->descriptor = file_create_sealed("copy", "x", 1);
    return 0;
}

static void bench_init(struct bench *bench)
{
    *bench = (struct bench){.process = NEW(struct process)};
    *bench->process = (struct process){1, 100, .until = FOREVER, .space = address_space_create()};
    assert_int_equal(workers_create(&bench->workers), 0);
    files_init(&bench->files, bench->workers, &bench->incidents, 100);
    refused_files_init(&bench->refused, &bench->files, bench->workers, NULL);
    sem_init(&gate, 0, 0);
}

static void bench_deinit(struct bench *bench)
{
    assert_int_equal(bench->refused.reserved, 0);
    files_deinit(&bench->files);
    workers_destroy(bench->workers, NULL);
    map_deinit(&bench->refused.reading);
    time_shares_deinit(&bench->refused.hung);
    time_shares_deinit(&bench->refused.wasteful);
    process_release(bench->process);
    for (size_t i = 0; i < bench->mapped_count; i++)
        mapped_file_release(bench->mapped[i]);
}

static struct mapped_file *start(struct bench *bench, uint32_t user, uint64_t device,
                                 uint64_t mebibytes)
{
    struct mapped_file *mapped = mapped_file_create("/file", device, 1 + bench->mapped_count);
    struct mapped_file_query query = {.pid = (uint32_t)getpid(),
                                      .tid = (uint32_t)getpid(),
                                      .end = mebibytes * MEBIBYTE,
                                      .device = device,
                                      .inode = mapped->inode};

    refused_files_read(&bench->refused, (struct file_user){bench->process, user, device}, mapped,
                       &query);
    return bench->mapped[bench->mapped_count++] = mapped;
}

/* Waits for the read to end. */
static bool is_copied(struct bench *bench, const struct mapped_file *mapped)
{
    for (uint64_t deadline = clock_now() + PATIENCE; mapped->is_opening; usleep(1000)) {
        assert_true(clock_now() < deadline);
        workers_collect(bench->workers);
        workers_finish(bench->workers, NULL);
    }
    return files_get_open(&bench->files, mapped->handle);
}

static bool copy(struct bench *bench, uint32_t user, uint64_t mebibytes)
{
    return is_copied(bench, start(bench, user, SOUND_DEVICE, mebibytes));
}

TEST(a_read_that_hangs_holds_up_only_its_own_tenant_and_device)
{
    struct bench bench;

    bench_init(&bench);
    struct mapped_file *hung = start(&bench, HOG, HUNG_DEVICE, 1);
    assert_false(start(&bench, HOG, SOUND_DEVICE, 1)->is_opening);
    assert_true(copy(&bench, NEIGHBOUR, 300));

    sem_post(&gate);
    assert_false(is_copied(&bench, hung));
    assert_false(refused_files_may_try(&bench.refused, HUNG_DEVICE));
    assert_true(refused_files_may_try(&bench.refused, SOUND_DEVICE));
    bench_deinit(&bench);
}

TEST(a_tenant_may_fill_the_memory_for_copies_but_gives_way_to_another)
{
    struct bench bench;

    bench_init(&bench);
    for (int i = 0; i < 4; i++)
        assert_true(copy(&bench, HOG, 128));
    assert_false(copy(&bench, HOG, 1));

    assert_true(copy(&bench, NEIGHBOUR, 200));
    assert_false(copy(&bench, HOG, 128));
    assert_false(copy(&bench, NEIGHBOUR, 100));

    uint64_t held = 0;
    for (size_t i = 0; i < bench.mapped_count; i++) {
        const struct file *file = files_get_open(&bench.files, bench.mapped[i]->handle);

        held += file ? file->identity.size : 0;
    }
    assert_int_equal(held, (2 * 128 + 200) * MEBIBYTE);
    bench_deinit(&bench);
}

TEST(a_tenant_that_held_room_for_nothing_may_reserve_no_more_for_now)
{
    struct bench bench;

    bench_init(&bench);
    assert_false(is_copied(&bench, start(&bench, HOG, FAILING_DEVICE, 512)));
    assert_false(copy(&bench, HOG, 100));
    assert_true(copy(&bench, HOG, 1));
    assert_true(copy(&bench, NEIGHBOUR, 100));
    bench_deinit(&bench);
}

RUN_TESTS(CASE(a_read_that_hangs_holds_up_only_its_own_tenant_and_device),
          CASE(a_tenant_may_fill_the_memory_for_copies_but_gives_way_to_another),
          CASE(a_tenant_that_held_room_for_nothing_may_reserve_no_more_for_now))

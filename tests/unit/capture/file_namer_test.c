#include <pthread.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/capture/file_namer.h"
#include "lib/profile/builder.h"
#include "tests/unit/support/test.h"

#define HANDLE 7
#define TENANT 9

/* Stands in for the collector, and for the inspectors that it starts. */
struct bench {
    /* What each inspector in turn does with its first job: 'h' hangs, 'd' dies, 'a' answers. */
    const char *fates;
    bool is_mount_hung;
    int hung[2];
    size_t hung_count;
    int sockets[2];
    pthread_t thread;
    struct file_namer namer;
    struct file_record *record;
};

static void hand_over(const struct bench *bench, uint32_t type, int descriptor)
{
    struct opened_file file = {.tenant = TENANT, .service = "slow"};

    channel_send_descriptors(bench->sockets[1], type, &file, sizeof(file), &descriptor, 1);
    close(descriptor);
}

static void act_as_inspector(struct bench *bench)
{
    AUTO_MESSAGE struct message job = {0};
    char fate = *bench->fates++;
    int sockets[2];

    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets);
    hand_over(bench, COLLECTOR_NEW_INSPECTOR, sockets[0]);
    channel_receive(sockets[1], FOREVER, &job);

    if (fate == 'a')
        channel_send(sockets[1], INSPECTOR_NAMED, &(struct naming_result){0},
                     sizeof(struct naming_result));
    if (fate == 'h')
        bench->hung[bench->hung_count++] = sockets[1];
    else
        close(sockets[1]);
}

static void *act_as_collector(void *argument)
{
    struct bench *bench = argument;
    AUTO_MESSAGE struct message request = {0};

    while (channel_receive(bench->sockets[1], FOREVER, &request) == 0) {
        if (request.type == COLLECTOR_NEW_INSPECTOR) {
            /* The namer is waiting for us. One that does not hang has all the time that it needs.
             */
            if (bench->fates[0] != 'h')
                bench->namer.symbols.client.rules.patience = 60 * SECOND;
            act_as_inspector(bench);
        } else if (request.type == COLLECTOR_CHECK_FILE) {
            channel_send(bench->sockets[1], request.type, "y", bench->is_mount_hung);
        } else {
            hand_over(bench, request.type, file_create_sealed("file", "x", 1));
        }
    }
    return NULL;
}

static void bench_init(struct bench *bench, const char *fates)
{
    *bench = (struct bench){fates};
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, bench->sockets), 0);
    file_namer_init(&bench->namer, bench->sockets[0], 600 * SECOND);
    bench->namer.symbols.client.rules.patience = 20 * MILLISECOND;

    /* As a perf map, it is not searched for debug files. */
    bench->record = file_namer_record(&bench->namer, HANDLE, "/sound", NAMING_PERF_MAP);
    assert_int_equal(pthread_create(&bench->thread, NULL, act_as_collector, bench), 0);
}

static void bench_deinit(struct bench *bench)
{
    file_namer_deinit(&bench->namer);
    close(bench->sockets[0]);
    pthread_join(bench->thread, NULL);
    close(bench->sockets[1]);
    for (size_t i = 0; i < bench->hung_count; i++)
        close(bench->hung[i]);
    assert_string_equal(bench->fates, "");
}

static int ask(struct bench *bench)
{
    AUTO_MESSAGE struct message answer = {0};
    struct file_question question = {NAMING_PERF_MAP, &(uint64_t){1}, 1};

    return file_namer_ask(&bench->namer, bench->record, &question, &answer);
}

static void check_fates(const char *fates, bool is_blamed)
{
    struct bench bench;

    bench_init(&bench, fates);
    assert_int_equal(ask(&bench) < 0, is_blamed);
    assert_int_equal(strikes_is_banned(&bench.namer.symbols.client.strikes, HANDLE), is_blamed);
    bench_deinit(&bench);
}

TEST(a_file_is_named_though_an_inspector_hangs_or_two_die)
{
    check_fates("ha", false);
    check_fates("dda", false);
}

TEST(a_file_that_fails_every_inspector_is_left_alone)
{
    check_fates("hh", true);
    check_fates("ddd", true);
}

TEST(a_file_on_a_hung_mount_is_not_blamed)
{
    struct bench bench;

    bench_init(&bench, "h");
    bench.is_mount_hung = true;
    assert_int_equal(ask(&bench), -ENXIO);
    assert_int_equal(bench.namer.symbols.client.strikes.files.count, 0);
    bench_deinit(&bench);
}

TEST(a_tenant_that_has_used_its_allowance_is_named_and_no_longer_waited_for)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct bench bench;

    bench_init(&bench, "h");
    bench.namer.symbols.client.rules.patience = 600 * SECOND;
    bench.namer.waited.limit = 100 * MILLISECOND;
    bench.namer.profile = profile;

    assert_int_equal(ask(&bench), -ETIMEDOUT);
    assert_true(time_shares_used(&bench.namer.waited, TENANT, 0) > 0);
    assert_int_equal(time_shares_used(&bench.namer.waited, TENANT + 1, 0), 0);
    assert_string_equal(profile_string(profile, profile->overruns.items[1].tenant), "slow");
    bench_deinit(&bench);
}

TEST(a_tenant_that_has_timed_out_is_not_waited_for_again_until_the_next_profile)
{
    struct bench bench;

    bench_init(&bench, "h");
    bench.namer.symbols.client.rules.patience = 600 * SECOND;
    bench.namer.waited.limit = 0;
    assert_int_equal(ask(&bench), -ETIMEDOUT);

    /* Each attempt to get a job in leaves its tenant here. */
    uint64_t *last_tenant = &bench.namer.symbols.client.last_tenant;
    *last_tenant = 0;
    for (uint32_t handle = HANDLE + 1; handle <= HANDLE + 200; handle++) {
        bench.record = file_namer_record(&bench.namer, handle, "/library", NAMING_ELF);
        assert_int_equal(ask(&bench), -ETIMEDOUT);
    }
    assert_int_equal(*last_tenant, 0);

    file_namer_sweep(&bench.namer);
    assert_int_equal(ask(&bench), -ETIMEDOUT);
    assert_int_equal(*last_tenant, TENANT);
    bench_deinit(&bench);
}

/* Leaves the DWARF reader as if it had died over a job that was no longer waited for. */
static void lose_dwarf_reader(struct bench *bench)
{
    struct inspector_lane *lane = &bench->namer.dwarf.client.lanes[0];
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    close(sockets[1]);
    lane->socket = sockets[0];
    vector_push(&lane->tickets, (struct inspector_ticket){.handle = HANDLE});
    inspector_client_receive(&bench->namer.dwarf.client);
}

TEST(a_file_whose_dwarf_has_ended_three_readers_is_named_by_its_symbols)
{
    struct bench bench;

    bench_init(&bench, "a");
    bench.namer.dwarf_deadline = clock_now() + 60 * SECOND;
    bench.record->debug.has_dwarf = true;
    for (int losses = 1; losses <= STRIKE_LIMIT; losses++) {
        lose_dwarf_reader(&bench);
        assert_int_equal(strikes_is_banned(&bench.namer.dwarf.client.strikes, HANDLE),
                         losses == STRIKE_LIMIT);
    }

    assert_int_equal(ask(&bench), 1);
    bench_deinit(&bench);
}

RUN_TESTS(CASE(a_file_is_named_though_an_inspector_hangs_or_two_die),
          CASE(a_file_that_fails_every_inspector_is_left_alone),
          CASE(a_file_on_a_hung_mount_is_not_blamed),
          CASE(a_tenant_that_has_used_its_allowance_is_named_and_no_longer_waited_for),
          CASE(a_tenant_that_has_timed_out_is_not_waited_for_again_until_the_next_profile),
          CASE(a_file_whose_dwarf_has_ended_three_readers_is_named_by_its_symbols))

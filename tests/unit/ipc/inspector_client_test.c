#include <sys/socket.h>

#include "lib/ipc/inspector_client.h"
#include "lib/ipc/inspector_messages.h"
#include "tests/unit/support/test.h"

#define START_LIMIT 8
#define DEPTH 4

enum {
    OFFENDER = 1,
    NEIGHBOUR,
    SECOND_OFFENDER
};

struct task {
    bool is_answered;
    bool is_given_back;
    int error;
};

/* The test plays each inspector, at the other end of its socket. */
struct bench {
    struct inspector_client client;
    int inspectors[START_LIMIT];
    size_t start_count;
    uint32_t stranded;
    uint32_t banned;
};

static int start(void *context, unsigned number)
{
    struct bench *bench = context;
    int sockets[2];

    assert_true(number < INSPECTOR_LANE_LIMIT && bench->start_count < START_LIMIT);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    bench->inspectors[bench->start_count++] = sockets[1];
    return sockets[0];
}

static bool is_stranded(void *context, unsigned number, uint32_t handle)
{
    (void)number;
    return handle == ((struct bench *)context)->stranded;
}

static void ban(void *context, uint32_t handle)
{
    ((struct bench *)context)->banned = handle;
}

static int receive(void *context, void *token, struct message *message)
{
    (void)context;
    if (message->type != INSPECTOR_UNWOUND)
        return -EBADMSG;
    if (token)
        ((struct task *)token)->is_answered = true;
    return 1;
}

static void give_back(void *context, void *token, int error)
{
    (void)context;
    *(struct task *)token = (struct task){.is_given_back = true, .error = error};
}

static void bench_init(struct bench *bench, uint64_t patience)
{
    *bench = (struct bench){0};
    inspector_client_init(
        &bench->client, (struct inspector_rules){patience, INSPECTOR_LANE_LIMIT, DEPTH},
        (struct inspector_owner){start, is_stranded, ban, receive, give_back}, bench);
}

static void bench_deinit(struct bench *bench)
{
    inspector_client_deinit(&bench->client);
    for (size_t i = 0; i < bench->start_count; i++)
        cleanup_descriptor(&bench->inspectors[i]);
}

/* Each tenant has one file, whose handle is the tenant's number. */
static void submit(struct bench *bench, uint32_t tenant, struct task *task)
{
    struct inspector_job job = {INSPECTOR_UNWIND, tenant, .tenant = tenant};

    for (int i = 0; i < 10000 && !inspector_client_admit(&bench->client, tenant); i++)
        usleep(1000);
    *task = (struct task){0};
    assert_int_equal(inspector_client_submit(&bench->client, &job, task), 0);
}

static void answer(struct bench *bench, size_t inspector)
{
    AUTO_MESSAGE struct message job = {0};

    assert_int_equal(channel_receive(bench->inspectors[inspector], 0, &job), 0);
    channel_send(bench->inspectors[inspector], INSPECTOR_UNWOUND, NULL, 0);
    inspector_client_receive(&bench->client);
}

static void stall(struct bench *bench)
{
    usleep(INSPECTOR_STALL / 1000 + 1000);
    inspector_client_watch(&bench->client);
}

static bool is_hung_up(const struct bench *bench, size_t inspector)
{
    struct pollfd state = {bench->inspectors[inspector]};

    return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP);
}

TEST(a_job_behind_a_stalled_one_gets_another_inspector_and_both_are_answered)
{
    struct bench bench;
    struct task slow;
    struct task quick;

    bench_init(&bench, 600 * SECOND);
    submit(&bench, OFFENDER, &slow);
    submit(&bench, NEIGHBOUR, &quick);
    stall(&bench);
    assert_false(slow.is_given_back);
    assert_true(inspector_client_is_over_share(&bench.client, OFFENDER));
    assert_false(inspector_client_is_over_share(&bench.client, NEIGHBOUR));

    assert_true(quick.is_given_back);
    submit(&bench, NEIGHBOUR, &quick);
    answer(&bench, 1);
    assert_true(quick.is_answered && !slow.is_answered);

    answer(&bench, 0);
    assert_true(slow.is_answered);
    assert_int_equal(bench.client.restarts, 0);
    bench_deinit(&bench);
}

TEST(a_stalled_tenant_that_is_alone_keeps_its_inspector)
{
    struct bench bench;
    struct task tasks[2];

    bench_init(&bench, 600 * SECOND);
    submit(&bench, OFFENDER, &tasks[0]);
    stall(&bench);
    answer(&bench, 0);
    submit(&bench, OFFENDER, &tasks[1]);
    answer(&bench, 0);

    assert_true(tasks[0].is_answered && tasks[1].is_answered);
    assert_int_equal(bench.start_count, 1);
    bench_deinit(&bench);
}

TEST(a_second_stalled_tenant_joins_the_first_in_the_slow_lane)
{
    struct bench bench;
    struct task first;
    struct task second;
    struct task quick;

    bench_init(&bench, 600 * SECOND);
    submit(&bench, OFFENDER, &first);
    submit(&bench, SECOND_OFFENDER, &second);
    stall(&bench);
    submit(&bench, SECOND_OFFENDER, &second);
    stall(&bench);

    submit(&bench, NEIGHBOUR, &quick);
    assert_true(second.is_given_back && is_hung_up(&bench, 1));
    submit(&bench, SECOND_OFFENDER, &second);
    answer(&bench, 2);
    assert_true(quick.is_answered && !second.is_answered);

    for (int i = 0; i < 3; i++)
        answer(&bench, 0);
    assert_true(first.is_answered && second.is_answered);
    assert_int_equal(bench.client.strikes.files.count, 0);
    bench_deinit(&bench);
}

TEST(a_tenant_leaves_room_for_another)
{
    struct bench bench;
    struct task tasks[DEPTH];
    size_t count = 0;

    bench_init(&bench, 600 * SECOND);
    while (count < DEPTH && inspector_client_admit(&bench.client, NEIGHBOUR) &&
           inspector_client_admit(&bench.client, OFFENDER))
        submit(&bench, OFFENDER, &tasks[count++]);

    assert_in_range(count, 1, DEPTH / 2);
    bench_deinit(&bench);
}

TEST(a_file_on_a_hung_mount_gets_no_strike)
{
    struct bench bench;
    struct task task;

    bench_init(&bench, MILLISECOND);
    bench.stranded = OFFENDER;
    submit(&bench, OFFENDER, &task);
    stall(&bench);

    assert_int_equal(task.error, -ENXIO);
    assert_true(is_hung_up(&bench, 0));
    assert_int_equal(bench.client.strikes.files.count, 0);
    bench_deinit(&bench);
}

TEST(the_file_that_was_being_read_is_banned_after_two_hangs)
{
    const uint32_t library = 77;
    struct bench bench;
    struct task task;

    bench_init(&bench, MILLISECOND);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(bench.banned, 0);
        submit(&bench, OFFENDER, &task);
        channel_send(bench.inspectors[i], INSPECTOR_READING, &library, sizeof(library));
        inspector_client_receive(&bench.client);
        stall(&bench);
        assert_int_equal(task.error, -ETIME);
    }

    assert_int_equal(bench.banned, library);
    assert_false(strikes_is_banned(&bench.client.strikes, OFFENDER));
    assert_int_equal(bench.client.restarts, 2);
    bench_deinit(&bench);
}

TEST(an_inspector_that_talks_nonsense_is_replaced_and_every_job_comes_back)
{
    struct bench bench;
    struct task tasks[2];

    bench_init(&bench, 600 * SECOND);
    submit(&bench, OFFENDER, &tasks[0]);
    submit(&bench, NEIGHBOUR, &tasks[1]);
    channel_send(bench.inspectors[0], INSPECTOR_NAMED, NULL, 0);

    assert_true(inspector_client_receive(&bench.client));
    assert_int_equal(tasks[0].error, -EPIPE);
    assert_true(tasks[1].is_given_back && tasks[1].error == 0);
    bench_deinit(&bench);
}

TEST(the_answer_to_a_cancelled_job_goes_to_no_other)
{
    struct bench bench;
    struct task tasks[2];

    bench_init(&bench, 600 * SECOND);
    submit(&bench, NEIGHBOUR, &tasks[0]);
    submit(&bench, NEIGHBOUR, &tasks[1]);
    inspector_client_cancel(&bench.client, &tasks[0]);

    answer(&bench, 0);
    assert_false(tasks[0].is_answered || tasks[1].is_answered);
    answer(&bench, 0);
    assert_true(tasks[1].is_answered);
    bench_deinit(&bench);
}

TEST(a_ban_ends_and_the_next_is_four_times_as_long)
{
    struct strikes strikes = {30 * SECOND};
    struct map pardoned = {0};

    for (int i = 1; i <= STRIKE_LIMIT; i++)
        assert_int_equal(strikes_add(&strikes, 5, false, SECOND), i == STRIKE_LIMIT);
    strikes_sweep(&strikes, 2 * SECOND, &pardoned);
    assert_true(strikes_is_banned(&strikes, 5));
    strikes_sweep(&strikes, 3 * SECOND, &pardoned);
    assert_true(!strikes_is_banned(&strikes, 5) && map_get(&pardoned, 5));

    assert_false(strikes_add(&strikes, 5, false, 4 * SECOND));
    strikes_sweep(&strikes, 11 * SECOND, NULL);
    assert_true(strikes_is_banned(&strikes, 5));
    strikes_sweep(&strikes, 12 * SECOND, NULL);
    assert_false(strikes_is_banned(&strikes, 5));

    strikes_sweep(&strikes, 7200 * SECOND, NULL);
    assert_int_equal(strikes.files.count, 0);
    strikes_deinit(&strikes);
    map_deinit(&pardoned);
}

RUN_TESTS(CASE(a_job_behind_a_stalled_one_gets_another_inspector_and_both_are_answered),
          CASE(a_stalled_tenant_that_is_alone_keeps_its_inspector),
          CASE(a_second_stalled_tenant_joins_the_first_in_the_slow_lane),
          CASE(a_tenant_leaves_room_for_another), CASE(a_file_on_a_hung_mount_gets_no_strike),
          CASE(the_file_that_was_being_read_is_banned_after_two_hangs),
          CASE(an_inspector_that_talks_nonsense_is_replaced_and_every_job_comes_back),
          CASE(the_answer_to_a_cancelled_job_goes_to_no_other),
          CASE(a_ban_ends_and_the_next_is_four_times_as_long))

#include "daemon/server/api/answer.h"

#include <sys/socket.h>

#include "daemon/server/api/fitting.h"
#include "daemon/server/api/future.h"
#include "lib/base/text.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define NEIGHBOUR_LINE "neighbour;main;serve;parse 7\n"

struct trial {
    struct feed feed;
    struct api api;
    struct replies replies;
    struct exchange exchange;
    struct request request;
    int sockets[2];

    struct query query;
    struct gathered current;
    /* The lanes in which the work has run, as digits. */
    unsigned lanes;
};

#define AUTO_TRIAL CLEANUP(trial_deinit)

static void add_total(struct profile *profile, const char *service, const char *comm,
                      uint32_t stack, uint64_t value)
{
    uint32_t labels = profile_add_label(profile, 0, "service", service);

    labels = profile_add_label(profile, labels, "comm", comm);
    profile_add_total(profile, (struct profile_total){1, stack, labels, LOSS_NONE, 1, value});
}

static uint32_t add_frame(struct profile *profile, uint32_t stack, const char *name)
{
    return profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_NATIVE, name));
}

/* Beside a neighbour, a tenant with distinct stacks of 1,000 frames, each worth 1. */
static struct profile *crowded_profile(size_t stack_count)
{
    struct profile *profile = test_profile_create();
    uint32_t frames[] = {profile_add_named_frame(profile, FRAME_NATIVE, "a"),
                         profile_add_named_frame(profile, FRAME_NATIVE, "b")};
    uint64_t seed = 1;

    while (stack_count-- > 0) {
        uint32_t stack = 0;

        for (int depth = 0; depth < 1000; depth++)
            stack = profile_add_stack(profile, stack, frames[random_below(&seed, 2)]);
        add_total(profile, "deep", "deep", stack, 1);
    }
    add_total(
        profile, "neighbour", "neighbour",
        add_frame(profile, add_frame(profile, add_frame(profile, 0, "main"), "serve"), "parse"), 7);
    return profile_seal(profile);
}

static void trial_init(struct trial *trial, size_t stack_count)
{
    *trial = (struct trial){.query.format = format_by_name("folded")};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, trial->sockets), 0);
    api_init(&trial->api, &trial->feed);
    replies_init(&trial->replies);
    trial->exchange = (struct exchange){&trial->replies, trial->sockets[0], .status = HTTP_OK};
    trial->request = request_begin(&trial->api, &trial->exchange);
    trial->current.profile = crowded_profile(stack_count);
    assert_true(request_join(&trial->request, false));
}

static void trial_deinit(struct trial *trial)
{
    request_end(&trial->request);
    gathered_deinit(&trial->current);
    exchange_clear_body(&trial->exchange);
    vector_deinit(&trial->exchange.headers);
    replies_deinit(&trial->replies);
    api_deinit(&trial->api);
    close(trial->sockets[0]);
    cleanup_descriptor(&trial->sockets[1]);
}

static bool write_answer(struct request *request, void *context)
{
    struct trial *trial = context;

    trial->lanes = trial->lanes * 10 + request->ticket.lane;
    return answer_write(request, &trial->query, &trial->current, &(struct gathered){0});
}

static char *read_body(struct exchange *exchange)
{
    struct buffer body = {0};
    char block[65536];

    assert_int_equal(exchange_flush(exchange), 0);
    for (size_t size; (size = reply_read(exchange->reply, block, sizeof(block), 1));)
        buffer_append(&body, block, size);
    return buffer_text(&body);
}

static uint64_t add_up(const char *folded)
{
    uint64_t sum = 0;

    for (const char *line = folded, *end; (end = strchrnul(line, '\n')) > line; line = end + 1)
        sum += strtoull((const char *)memrchr(line, ' ', (size_t)(end - line)) + 1, NULL, 10);
    return sum;
}

TEST(a_cut_takes_detail_from_the_largest_tenant_and_time_from_none)
{
    AUTO_PROFILE struct profile *profile = crowded_profile(300);
    struct feed feed = {0};

    assert_true(profile_working_size(profile) > 4 * MEBIBYTE);
    fitting_cut(&feed, &profile, MEBIBYTE);
    assert_true(profile_working_size(profile) <= MEBIBYTE);

    AUTO_FREE char *folded = test_profile_format(profile, "folded");
    assert_non_null(strstr(folded, NEIGHBOUR_LINE));
    assert_int_equal(test_profile_total(profile), 307);
    assert_string_equal(overruns_list(&feed.overruns).items[0].tenant, "deep");
}

/* Another client has the large lane, and gives it up once a request waits for that alone. */
static void *hold_large_lane(void *context)
{
    struct trial *trial = context;
    struct queue *queue = &trial->api.queue;

    for (bool is_wanted = false; !is_wanted; usleep(1000)) {
        pthread_mutex_lock(&queue->lock);
        is_wanted = trial->request.ticket.wanted_lanes == LANE_BIT(LANE_LARGE);
        pthread_mutex_unlock(&queue->lock);
    }
    queue_leave(queue, queue->tickets.items[1]);
    return NULL;
}

TEST(an_answer_that_outgrows_a_small_lane_moves_and_loses_nothing)
{
    AUTO_TRIAL struct trial trial;
    struct ticket other = {.client = UINT64_MAX};
    pthread_t holder;

    trial_init(&trial, 400);
    queue_join(&trial.api.queue, &other);
    assert_true(queue_wait(&trial.api.queue, &other, LANE_BIT(LANE_LARGE), 0));
    assert_int_equal(pthread_create(&holder, NULL, hold_large_lane, &trial), 0);

    AUTO_FREE char *expected = test_profile_format(trial.current.profile, "folded");
    assert_true(request_run(&trial.request, write_answer, &trial));
    assert_int_equal(trial.lanes, LANE_SMALL * 10 + LANE_LARGE);
    pthread_join(holder, NULL);

    AUTO_FREE char *body = read_body(&trial.exchange);
    assert_int_equal(strcmp(body, expected), 0);
}

TEST(a_call_tree_too_large_for_any_lane_is_cut_and_keeps_its_time)
{
    AUTO_TRIAL struct trial trial;

    trial_init(&trial, 1600);
    assert_true(request_run(&trial.request, write_answer, &trial));

    AUTO_FREE char *body = read_body(&trial.exchange);
    assert_true(strstr(body, NEIGHBOUR_LINE) && strstr(body, "deep;[truncated: "));
    assert_int_equal(add_up(body), 1607);
}

static bool hang_up_and_write(struct request *request, void *context)
{
    struct trial *trial = context;

    request->began_at -= SECOND;
    cleanup_descriptor(&trial->sockets[1]);
    return write_answer(request, trial);
}

TEST(writing_ends_when_the_client_hangs_up)
{
    static const char *const formats[] = {"folded", "json", "svg", "text", "pprof"};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        AUTO_TRIAL struct trial trial;

        trial_init(&trial, 300);
        trial.query.format = format_by_name(formats[i]);
        assert_false(request_run(&trial.request, hang_up_and_write, &trial));
        assert_true(text_ends_with(buffer_text(&trial.exchange.body), "until the reply arrives\n"));
        assert_true(!trial.exchange.reply && trial.exchange.headers.count == 0);
    }
}

TEST(a_client_that_only_stops_sending_is_still_answered)
{
    AUTO_TRIAL struct trial trial;

    trial_init(&trial, 1);
    trial.request.began_at -= SECOND;
    assert_int_equal(shutdown(trial.sockets[1], SHUT_WR), 0);
    assert_true(request_run(&trial.request, write_answer, &trial));
}

/* Of 64 requests from one client, each of which wants about 2 MiB. */
TEST(a_waiting_request_is_cut_to_its_share_and_not_refused)
{
    AUTO_TRIAL struct trial trial;
    struct ticket others[QUEUE_WAITING_LIMIT - 1];

    trial_init(&trial, 250);
    trial.request.ticket.is_for_future = true;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        others[i] = (struct ticket){trial.request.ticket.client, true};
        assert_int_equal(queue_join(&trial.api.queue, &others[i]), 0);
    }
    assert_true(future_keep(&trial.request, &trial.current.profile));
    assert_true(profile_bytes(trial.current.profile) <=
                BUDGET_SHARED_WAITING / QUEUE_WAITING_LIMIT);

    assert_true(request_run(&trial.request, write_answer, &trial));
    AUTO_FREE char *body = read_body(&trial.exchange);
    assert_int_equal(add_up(body), 250 + 7);
    assert_non_null(strstr(body, NEIGHBOUR_LINE));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        queue_leave(&trial.api.queue, &others[i]);
}

TEST(two_scrapers_keep_30_seconds_of_a_large_ordinary_host)
{
    AUTO_TRIAL struct trial trial;
    AUTO_PROFILE struct profile *merged = test_profile_create();
    uint64_t seed = 1;

    trial_init(&trial, 1);
    test_tenant_add(merged, (struct test_tenant){"large", 0, .depth = 20}, 3 * 75000, &seed);
    assert_true(merged->totals.count > 3 * 65000);

    struct ticket other = {trial.request.ticket.client + 1, true};
    assert_int_equal(queue_join(&trial.api.queue, &other), 0);
    trial.request.ticket.is_for_future = true;
    assert_true(future_keep(&trial.request, &merged));
    assert_int_equal(merged->overruns.count, 1);
    assert_int_equal(queue_hold(&trial.api.queue, &other, trial.request.ticket.held),
                     trial.request.ticket.held);
    queue_leave(&trial.api.queue, &other);
}

TEST(a_stop_refuses_work_with_503)
{
    AUTO_TRIAL struct trial trial;

    trial_init(&trial, 1);
    trial.api.stop_time = clock_now();
    assert_false(request_run(&trial.request, write_answer, &trial));
    assert_true(trial.exchange.status == HTTP_UNAVAILABLE && trial.lanes == 0);
}

RUN_TESTS(CASE(a_cut_takes_detail_from_the_largest_tenant_and_time_from_none),
          CASE(an_answer_that_outgrows_a_small_lane_moves_and_loses_nothing),
          CASE(a_call_tree_too_large_for_any_lane_is_cut_and_keeps_its_time),
          CASE(writing_ends_when_the_client_hangs_up),
          CASE(a_client_that_only_stops_sending_is_still_answered),
          CASE(a_waiting_request_is_cut_to_its_share_and_not_refused),
          CASE(two_scrapers_keep_30_seconds_of_a_large_ordinary_host),
          CASE(a_stop_refuses_work_with_503))

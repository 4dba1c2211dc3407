#include "lib/ipc/inspector_client.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/ipc/inspector_messages.h"

#define MESSAGES_PER_POLL 1024
#define RESTART_INTERVAL (50 * MILLISECOND)
#define CHECK_INTERVAL (100 * MILLISECOND)
#define KEEP_STRIKES (30 * SECOND)
#define KEEP_STALLING (10 * SECOND)
#define KEEP_SLOW (60 * SECOND)

/* While others want the lane too, a tenant that takes over a quarter of it queues one job only. */
#define SHARE_RATIO 4
#define GREEDY_TIME (100 * MILLISECOND)

enum {
    QUICK,
    SLOW
};

/* The token of inspector_client_ask. */
struct question {
    struct message *answer;
    bool is_sent;
    bool is_answered;
    int error;
};

static int take_answer(void *context, void *token, struct message *message)
{
    struct question *question = token;

    (void)context;
    if (question) {
        message_deinit(question->answer);
        *question->answer = *message;
        *message = (struct message){0};
        question->is_answered = true;
    }
    return 1;
}

static void take_failure(void *context, void *token, int error)
{
    struct question *question = token;

    (void)context;
    question->is_sent = false;
    question->error = error;
}

void inspector_client_init(struct inspector_client *client, struct inspector_rules rules,
                           struct inspector_owner owner, void *context)
{
    *client = (struct inspector_client){
        rules,
        owner,
        context,
        .lanes = {{QUICK, -1}, {SLOW, -1}},
        .strikes = {KEEP_STRIKES + rules.patience},
        .used = {SHARE_RATIO, SECOND},
        .stalling = {1, KEEP_STALLING},
        .slow = {1, KEEP_SLOW},
    };
    if (!owner.receive) {
        client->owner.receive = take_answer;
        client->owner.give_back = take_failure;
    }
}

/* The collector has the socket too. The shutdown tells it to kill the inspector. */
static void hang_up(struct inspector_lane *lane)
{
    if (lane->socket >= 0)
        shutdown(lane->socket, SHUT_RDWR);
    cleanup_descriptor(&lane->socket);
}

void inspector_client_deinit(struct inspector_client *client)
{
    for (size_t i = 0; i < INSPECTOR_LANE_LIMIT; i++) {
        hang_up(&client->lanes[i]);
        vector_deinit(&client->lanes[i].tickets);
    }
    strikes_deinit(&client->strikes);
    time_shares_deinit(&client->used);
    time_shares_deinit(&client->stalling);
    time_shares_deinit(&client->slow);
    message_deinit(&client->message);
}

static int start_lane(struct inspector_client *client, struct inspector_lane *lane)
{
    if (lane->socket >= 0)
        return 0;

    /* An owner that asks makes only a few attempts. */
    if (client->owner.receive != take_answer && clock_now() < lane->started_at + RESTART_INTERVAL)
        return -EBUSY;

    lane->socket = client->owner.start(client->context, lane->number);
    lane->started_at = lane->heard_at = clock_now();
    if (lane->socket < 0)
        return TAKE_DESCRIPTOR(lane->socket);

    fcntl(lane->socket, F_SETFL, O_NONBLOCK);
    return 0;
}

int inspector_client_start(struct inspector_client *client)
{
    return start_lane(client, &client->lanes[QUICK]);
}

static bool is_slow(const struct inspector_client *client, uint64_t tenant)
{
    return time_shares_used(&client->slow, tenant, clock_now()) > 0;
}

bool inspector_client_is_over_share(const struct inspector_client *client, uint64_t tenant)
{
    return is_slow(client, tenant) || time_shares_used(&client->stalling, tenant, clock_now()) > 0;
}

static void give_back(struct inspector_client *client, struct inspector_ticket *ticket, int error)
{
    if (ticket->token)
        client->owner.give_back(client->context, TAKE(ticket->token), error);
}

static void end_lane(struct inspector_client *client, struct inspector_lane *lane, int error)
{
    vector_for_each(&lane->tickets, ticket)
        give_back(client, ticket, ticket == lane->tickets.items ? error : 0);
    lane->tickets.count = 0;
    lane->reading = 0;
    hang_up(lane);
}

static uint32_t file_to_blame(const struct inspector_lane *lane)
{
    if (lane->reading || lane->tickets.count == 0)
        return lane->reading;
    return lane->tickets.items[0].is_blameless ? 0 : lane->tickets.items[0].handle;
}

static void lose_inspector(struct inspector_client *client, struct inspector_lane *lane,
                           bool has_hung)
{
    uint32_t handle = file_to_blame(lane);

    if (handle && strikes_add(&client->strikes, handle, has_hung, clock_now()) && client->owner.ban)
        client->owner.ban(client->context, handle);
    if (handle && has_hung)
        time_shares_charge(&client->stalling, lane->tickets.items[0].tenant, KEEP_STALLING,
                           clock_now());
    client->restarts++;
    end_lane(client, lane, has_hung ? -ETIME : -EPIPE);
}

static bool is_stalled(const struct inspector_lane *lane)
{
    return lane->tickets.count > 0 && clock_now() > lane->began_at + INSPECTOR_STALL;
}

static void finish_job(struct inspector_client *client, struct inspector_lane *lane)
{
    uint64_t tenant = lane->tickets.items[0].tenant;

    if (lane->reading && is_stalled(lane))
        time_shares_charge(&client->stalling, tenant, KEEP_STALLING, lane->heard_at);
    time_shares_charge(&client->used, tenant, lane->heard_at - lane->began_at, lane->heard_at);
    vector_remove(&lane->tickets, 0, 1);
    lane->began_at = lane->heard_at;
    lane->reading = 0;
}

static int take_message(struct inspector_client *client, struct inspector_lane *lane)
{
    struct cursor body = message_cursor(&client->message);

    lane->heard_at = clock_now();
    if (lane->tickets.count == 0)
        return -EBADMSG;
    if (client->message.type == INSPECTOR_READING) {
        lane->reading = cursor_u32(&body);
        return 0;
    }

    int result =
        client->owner.receive(client->context, lane->tickets.items[0].token, &client->message);
    if (result > 0)
        finish_job(client, lane);
    return MINIMUM(result, 0);
}

static bool receive_from(struct inspector_client *client, struct inspector_lane *lane)
{
    size_t job_count = lane->tickets.count;
    int error = 0;

    if (lane->socket < 0)
        return false;

    for (int i = 0; !error && i < MESSAGES_PER_POLL; i++) {
        error = channel_receive(lane->socket, 0, &client->message);
        if (!error)
            error = take_message(client, lane);
        if (lane->tickets.count == 0)
            break;
    }

    if (error && error != -ETIMEDOUT)
        lose_inspector(client, lane, false);
    return lane->tickets.count < job_count || lane->socket < 0;
}

bool inspector_client_receive(struct inspector_client *client)
{
    bool has_news = receive_from(client, &client->lanes[QUICK]);

    return receive_from(client, &client->lanes[SLOW]) || has_news;
}

void inspector_client_wakeups(const struct inspector_client *client, struct pollfd *wakeups)
{
    for (size_t i = 0; i < INSPECTOR_LANE_LIMIT; i++)
        wakeups[i] = (struct pollfd){client->lanes[i].socket, POLLIN, 0};
}

/* It may be we who were held up, so what has come is taken first. */
static bool is_still_stalled(struct inspector_client *client, struct inspector_lane *lane)
{
    if (is_stalled(lane))
        receive_from(client, lane);
    return is_stalled(lane);
}

/* The quick lane has stalled, and another tenant needs it. */
static void clear_quick_lane(struct inspector_client *client)
{
    struct inspector_lane stalled = client->lanes[QUICK];
    uint64_t tenant = stalled.tickets.items[0].tenant;

    time_shares_charge(&client->slow, tenant, KEEP_SLOW, clock_now());
    receive_from(client, &client->lanes[SLOW]);
    if (client->lanes[SLOW].tickets.count > 0) {
        end_lane(client, &client->lanes[QUICK], 0);
        return;
    }

    vector_for_each(&stalled.tickets, ticket) {
        if (ticket->tenant != tenant)
            give_back(client, ticket, 0);
    }
    client->lanes[QUICK] = client->lanes[SLOW];
    client->lanes[SLOW] = stalled;
}

static struct inspector_lane *lane_of(struct inspector_client *client, uint64_t tenant)
{
    return &client->lanes[is_slow(client, tenant) ? SLOW : QUICK];
}

static void make_way_for(struct inspector_client *client, uint64_t tenant)
{
    struct inspector_lane *quick = &client->lanes[QUICK];

    if (client->rules.lane_count > 1 && lane_of(client, tenant) == quick && is_stalled(quick) &&
        quick->tickets.items[0].tenant != tenant && is_still_stalled(client, quick) &&
        quick->tickets.items[0].tenant != tenant)
        clear_quick_lane(client);
}

/* A tenant leaves room for the others, and more of it if it has had much of the time. */
static size_t depth_for(struct inspector_client *client, uint64_t tenant)
{
    uint64_t now = clock_now();

    if (client->last_tenant != tenant)
        client->contended_at = now;
    client->last_tenant = tenant;

    if (now > client->contended_at + SECOND)
        return client->rules.depth;
    if (time_shares_used(&client->used, tenant, now) > GREEDY_TIME)
        return 1;
    return (client->rules.depth + 1) / 2;
}

bool inspector_client_admit(struct inspector_client *client, uint64_t tenant)
{
    make_way_for(client, tenant);

    struct inspector_lane *lane = lane_of(client, tenant);
    size_t own_count = 0;
    vector_for_each(&lane->tickets, ticket)
        own_count += ticket->tenant == tenant;

    return own_count < depth_for(client, tenant) && lane->tickets.count < client->rules.depth &&
           start_lane(client, lane) == 0;
}

int inspector_client_submit(struct inspector_client *client, const struct inspector_job *job,
                            void *token)
{
    struct inspector_lane *lane = lane_of(client, job->tenant);
    int error = channel_send_descriptors(lane->socket, job->type, job->body.items, job->body.count,
                                         job->descriptors, job->descriptor_count);

    /* One that had gone before it got the job is no fault of the job's. */
    if (error == -EPIPE)
        receive_from(client, lane);
    if (error)
        return error;

    if (lane->tickets.count == 0)
        lane->began_at = lane->heard_at = clock_now();
    vector_push(&lane->tickets,
                (struct inspector_ticket){token, job->tenant, job->handle, job->is_blameless});
    return 0;
}

void inspector_client_cancel(struct inspector_client *client, const void *token)
{
    for (size_t i = 0; i < INSPECTOR_LANE_LIMIT; i++) {
        vector_for_each(&client->lanes[i].tickets, ticket) {
            if (ticket->token == token)
                ticket->token = NULL;
        }
    }
}

static void watch_stalled(struct inspector_client *client, struct inspector_lane *lane)
{
    struct inspector_ticket oldest = lane->tickets.items[0];
    uint32_t handle = lane->reading ?: oldest.handle;
    uint64_t now = clock_now();

    if (handle && client->owner.is_stranded && now >= lane->next_check) {
        lane->next_check = now + CHECK_INTERVAL;
        if (client->owner.is_stranded(client->context, lane->number, handle)) {
            time_shares_forget(&client->slow, oldest.tenant);
            end_lane(client, lane, -ENXIO);
            return;
        }
    }
    if (now > lane->heard_at + client->rules.patience)
        lose_inspector(client, lane, true);
}

void inspector_client_watch(struct inspector_client *client)
{
    struct inspector_lane *slow = &client->lanes[SLOW];
    const struct inspector_lane *quick = &client->lanes[QUICK];

    for (size_t i = 0; i < INSPECTOR_LANE_LIMIT; i++) {
        if (is_still_stalled(client, &client->lanes[i]))
            watch_stalled(client, &client->lanes[i]);
    }

    for (size_t i = 1; i < quick->tickets.count; i++) {
        if (quick->tickets.items[i].token)
            make_way_for(client, quick->tickets.items[i].tenant);
    }

    if (slow->socket >= 0 && slow->tickets.count == 0 && clock_now() > slow->heard_at + KEEP_SLOW)
        hang_up(slow);
}

static void wait_for_news(struct inspector_client *client, uint64_t deadline)
{
    struct pollfd wakeups[INSPECTOR_LANE_LIMIT];

    inspector_client_wakeups(client, wakeups);
    poll(wakeups, INSPECTOR_LANE_LIMIT,
         clock_timeout(MINIMUM(deadline, clock_now() + CHECK_INTERVAL)));
    inspector_client_receive(client);
    inspector_client_watch(client);
}

/* Returns 0 as long as there is hope. `failures` counts as strikes do. */
static int try_to_send(struct inspector_client *client, const struct inspector_job *job,
                       struct question *question, unsigned *failures)
{
    int error = question->error;

    question->error = 0;
    if (error)
        *failures += error == -ETIME ? STRIKES_FOR_HANG : 1;
    if (error == -ENXIO || *failures >= STRIKE_LIMIT ||
        strikes_is_banned(&client->strikes, job->handle))
        return error ? error : -EPIPE;

    if (!inspector_client_admit(client, job->tenant))
        return lane_of(client, job->tenant)->socket < 0 ? -ECHILD : 0;

    error = inspector_client_submit(client, job, question);
    question->is_sent = !error;
    question->error = error;
    return error == -EPIPE ? 0 : error;
}

int inspector_client_ask(struct inspector_client *client, const struct inspector_job *job,
                         uint64_t deadline, struct message *answer)
{
    struct question question = {answer};
    unsigned failures = 0;

    while (!question.is_answered) {
        int error = question.is_sent ? 0 : try_to_send(client, job, &question, &failures);

        if (!error && clock_now() >= deadline)
            error = -ETIMEDOUT;
        if (error) {
            inspector_client_cancel(client, &question);
            return error;
        }
        if (!question.error)
            wait_for_news(client, deadline);
    }
    return 0;
}

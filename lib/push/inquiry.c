#include "lib/push/inquiry.h"

#include "lib/base/clock.h"

/* Twice the minute for which a server may go on showing nothing once it works again. */
#define WAIT_LIMIT (120 * SECOND)
#define SHORTEST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)
#define REST (600 * SECOND)

static struct push_answer ask(struct exporter *exporter, struct delivery *delivery,
                              const atomic_ullong *deadline, size_t *found)
{
    if (!exporter->type->find_stored)
        return push_answer_make(PUSH_REJECTED, "the push protocol does not support queries");

    AUTO_FREE bool *is_shown = NEW_ARRAY(bool, delivery->parts.count);
    struct push_answer answer = exporter->type->find_stored(
        exporter, &delivery->parts, delivery->may_be_stored, is_shown, deadline);
    if (answer.outcome == PUSH_ACCEPTED)
        *found = delivery_settle_stored(delivery, is_shown);
    return answer;
}

static bool is_resting(const struct inquiry *inquiry)
{
    return clock_now() < inquiry->rests_until;
}

/*
 * The sooner a copy follows the first, the surer the server is to merge them. So a window waits no
 * longer than it had been held up already.
 */
static uint64_t patience_left(const struct inquiry *inquiry, uint64_t age)
{
    uint64_t held_up = age - MINIMUM(inquiry->waited, age);
    uint64_t patience = MINIMUM(held_up, WAIT_LIMIT);

    return is_resting(inquiry) ? 0 : patience - MINIMUM(inquiry->waited, patience);
}

/* Any other reply comes from something that might take a real push. */
static bool is_outage(const struct push_answer *answer)
{
    return answer->status == 0 || answer->status == 429 ||
           (answer->status >= 502 && answer->status <= 504);
}

/* An empty push tells an outage from a server whose queries alone are broken. */
static enum inquiry_outcome judge_failure(struct inquiry *inquiry, struct exporter *exporter,
                                          struct inquiry_limits limits, uint64_t began,
                                          struct push_answer *obstacle)
{
    uint64_t left = patience_left(inquiry, limits.age);
    if (left == 0)
        return INQUIRY_GIVEN_UP;
    if (clock_now() > *limits.deadline)
        return INQUIRY_POSTPONED;

    struct push_answer check = exporter->type->send(exporter, &(struct buffer){0}, limits.deadline);
    if (is_outage(&check)) {
        *obstacle = check;
        return INQUIRY_SERVER_DOWN;
    }

    uint64_t usual = MINIMUM(MAXIMUM(inquiry->waited, SHORTEST_PAUSE), LONGEST_PAUSE);
    obstacle->pause = MINIMUM(MAXIMUM(obstacle->pause, usual), MAXIMUM(left, SHORTEST_PAUSE));
    inquiry->waited += clock_now() - began + obstacle->pause;
    return INQUIRY_POSTPONED;
}

struct inquiry_result inquiry_make(struct inquiry *inquiry, struct exporter *exporter,
                                   struct delivery *delivery, struct inquiry_limits limits)
{
    struct inquiry_result result = {INQUIRY_ANSWERED};
    uint64_t began = clock_now();

    /* Otherwise a gateway that swallows queries would cost a timeout for every failed push. */
    if (is_resting(inquiry) && inquiry->has_timed_out) {
        result.obstacle = push_answer_make(PUSH_FAILED, "a recent query timed out");
    } else {
        result.obstacle = ask(exporter, delivery, limits.deadline, &result.found);
        inquiry->has_timed_out = result.obstacle.has_timed_out;
    }

    if (result.obstacle.outcome == PUSH_ACCEPTED)
        inquiry->rests_until = 0;
    else if (result.obstacle.outcome == PUSH_REJECTED)
        result.outcome = result.obstacle.status ? INQUIRY_REFUSED : INQUIRY_GIVEN_UP;
    else
        result.outcome = judge_failure(inquiry, exporter, limits, began, &result.obstacle);

    if (result.outcome != INQUIRY_SERVER_DOWN && result.outcome != INQUIRY_POSTPONED)
        delivery_stop_asking(delivery, result.outcome == INQUIRY_ANSWERED);
    return result;
}

void inquiry_begin_window(struct inquiry *inquiry)
{
    inquiry->waited = 0;
}

void inquiry_note_unchecked(struct inquiry *inquiry)
{
    /* A young window's wait is too short to show that queries are broken, or to cost much. */
    if (!is_resting(inquiry) && (inquiry->has_timed_out || inquiry->waited >= WAIT_LIMIT / 4))
        inquiry->rests_until = clock_now() + REST;
}

#include "lib/push/reporter.h"

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define LOG_INTERVAL (300 * SECOND)

void reporter_init(struct reporter *reporter)
{
    *reporter = (struct reporter){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void reporter_forget_logged(struct reporter *reporter)
{
    reporter->logged_at = 0;
    reporter->logged_unchecked_at = 0;
}

static bool is_due(uint64_t logged_at)
{
    return logged_at == 0 || clock_now() >= logged_at + LOG_INTERVAL;
}

/* A trouble that goes on is logged now and then, rather than at every try. */
static void log_answer(struct reporter *reporter, const struct push_answer *answer,
                       struct delivery_result result, bool was_failing)
{
    if (result.outcome == PUSH_ACCEPTED && was_failing)
        log_message("pushing works again");
    if (result.outcome != PUSH_FAILED && result.rejected == 0)
        return;

    bool is_new = answer->status != reporter->logged_status ||
                  (result.rejected > 0) != reporter->logged_refusal ||
                  (result.outcome == PUSH_FAILED && !was_failing);
    if (!is_new && !is_due(reporter->logged_at))
        return;

    reporter->logged_at = clock_now();
    reporter->logged_status = answer->status;
    reporter->logged_refusal = result.rejected > 0;
    log_message(result.rejected > 0 ? "the server refused a profile, which is dropped: %s"
                                    : "cannot push, and will try again: %s",
                answer->message);
}

static void log_unchecked(struct reporter *reporter, size_t count)
{
    if (count == 0 || !is_due(reporter->logged_unchecked_at))
        return;

    reporter->logged_unchecked_at = clock_now();
    log_message("sent %zu series again, which may now count twice; the server did not say whether "
                "it had them: %s%s",
                count, reporter->obstacle,
                reporter->was_refused
                    ? "; to prevent this, use a push URL and credentials that also allow queries"
                    : "");
}

static void count_stored(struct push_status *status, size_t count)
{
    if (count == 0)
        return;

    status->accepted_series += count;
    status->last_success = clock_read(CLOCK_REALTIME);
    *status->last_error = '\0';
}

void reporter_add_answer(struct reporter *reporter, const struct push_answer *answer,
                         struct delivery_result result, bool was_failing)
{
    struct push_status *status = &reporter->status;

    log_answer(reporter, answer, result, was_failing);
    log_unchecked(reporter, result.unchecked);

    pthread_mutex_lock(&reporter->lock);
    status->requests[result.outcome]++;
    status->rejected_series += result.rejected;
    status->unchecked_series += result.unchecked;
    count_stored(status, result.accepted);
    if (result.outcome != PUSH_ACCEPTED)
        snprintf(status->last_error, sizeof(status->last_error), "%s", answer->message);
    pthread_mutex_unlock(&reporter->lock);
}

void reporter_add_inquiry(struct reporter *reporter, const struct inquiry_result *result)
{
    struct push_status *status = &reporter->status;
    const struct push_answer *obstacle = &result->obstacle;

    memcpy(reporter->obstacle, obstacle->message, sizeof(reporter->obstacle));
    reporter->was_refused = result->outcome == INQUIRY_REFUSED;

    pthread_mutex_lock(&reporter->lock);
    count_stored(status, result->found);
    if (result->outcome == INQUIRY_POSTPONED) {
        snprintf(status->last_error, sizeof(status->last_error),
                 "waiting for the server to say which series it has: %.200s", obstacle->message);
        text_make_printable(status->last_error);
    }
    pthread_mutex_unlock(&reporter->lock);
}

void reporter_add_windows(struct reporter *reporter, uint64_t count, bool were_skipped)
{
    pthread_mutex_lock(&reporter->lock);
    *(were_skipped ? &reporter->status.skipped_windows : &reporter->status.windows) += count;
    pthread_mutex_unlock(&reporter->lock);
}

struct push_status reporter_read(struct reporter *reporter)
{
    pthread_mutex_lock(&reporter->lock);
    struct push_status status = reporter->status;
    pthread_mutex_unlock(&reporter->lock);
    return status;
}

#include "daemon/server/feed/overload.h"

#include "lib/base/log.h"
#include "lib/profile/summary.h"

/* The losses of one stall arrive at once, and so fail two checks at most. */
#define STRAINED_CHECK_LIMIT 3
#define DROPPED_PERCENT_LIMIT 5

#define LOWEST_RATE 3
#define CALM_BEFORE_RISE (10 * SECOND)
#define RELAPSE_LIMIT 5U

uint32_t overload_limit(const struct overload *overload)
{
    return overload->halvings ? overload->full_rate >> overload->halvings : 0;
}

bool overload_is_at_floor(const struct overload *overload)
{
    return overload->halvings > 0 && overload_limit(overload) / 2 < LOWEST_RATE;
}

void overload_add(struct overload *overload, uint64_t begin, const struct profile *slice)
{
    struct profile_summary summary = {0};

    /* What was sampled before a change says nothing of whether that was enough. */
    if (begin < overload->changed_at)
        return;

    profile_summarize(slice, 0, &summary);
    overload->has_news = true;
    overload->samples += summary.samples;

    /* Only the losses that fewer samples would have spared. */
    overload->dropped += summary.by_reason[LOSS_RING_FULL] + summary.by_reason[LOSS_UNWINDER_BUSY] +
                         summary.by_reason[LOSS_FRONT_END_BEHIND];
}

/* The sign of strain since the last check, or NULL. */
static const char *take_strain(struct overload *overload, bool is_late)
{
    bool is_dropping = overload->dropped * 100 > overload->samples * DROPPED_PERCENT_LIMIT;

    overload->has_news = false;
    overload->samples = 0;
    overload->dropped = 0;

    if (is_dropping)
        return "stacks are being dropped";
    return is_late ? "profiles are late" : NULL;
}

static bool lower(struct overload *overload, uint32_t rate, const char *strain)
{
    if (rate / 2 < LOWEST_RATE)
        return false;

    if (overload->halvings == 0)
        overload->full_rate = rate;
    do
        overload->halvings++;
    while (overload_limit(overload) > rate / 2);

    overload->relapses = MINIMUM(overload->relapses + overload->has_risen, RELAPSE_LIMIT);
    overload->has_risen = false;
    overload->reductions++;
    log_message("overloaded: %s, so sampling is limited to %u Hz for now; totals stay correct. If "
                "the overload continues, give smolderd more CPU time or lower --hz, and check that "
                "none of its processes has been stopped",
                strain, overload_limit(overload));
    return true;
}

static bool rise(struct overload *overload)
{
    overload->has_risen = overload->halvings > 0;
    if (overload->halvings == 0) {
        overload->relapses = 0;
        return false;
    }

    if (--overload->halvings > 0)
        log_message("the overload is easing, so the limit on sampling rises to %u Hz",
                    overload_limit(overload));
    else
        log_message("no longer overloaded; sampling is back at its full rate");
    return true;
}

static bool judge(struct overload *overload, const char *strain, uint32_t rate, uint64_t now)
{
    uint64_t calm_since = MAXIMUM(overload->strained_at, overload->changed_at);

    if (!strain) {
        overload->strained_checks = 0;
        return now > calm_since + (CALM_BEFORE_RISE << overload->relapses) && rise(overload);
    }

    overload->strained_at = now;
    return ++overload->strained_checks >= STRAINED_CHECK_LIMIT && lower(overload, rate, strain);
}

bool overload_check(struct overload *overload, uint32_t rate, uint64_t due, uint64_t now)
{
    bool is_late = now > MAXIMUM(due, overload->changed_at) + OVERLOAD_LAG_LIMIT;

    if ((!overload->has_news && !is_late) ||
        !judge(overload, take_strain(overload, is_late), rate, now))
        return false;

    overload->changed_at = now;
    overload->strained_checks = 0;
    return true;
}

#include "lib/trace/wording.h"

#include <inttypes.h>

#include "lib/base/clock.h"

const char *trace_kind_name(enum trace_kind kind)
{
    static const char *const names[] = {
        [TRACE_NAME] = "name",
        [TRACE_SWITCH_OUT] = "switch_out",
        [TRACE_SWITCH_IN] = "switch_in",
        [TRACE_WAKEUP] = "wakeup",
        [TRACE_FORK] = "fork",
        [TRACE_EXEC] = "exec",
        [TRACE_EXIT] = "exit",
        [TRACE_SAMPLE] = "sample",
        [TRACE_WAIT] = "wait",
        [TRACE_HARD_INTERRUPT] = "hard_interrupt",
        [TRACE_SOFT_INTERRUPT] = "soft_interrupt",
        [TRACE_QUEUED_WORK] = "queued_work",
        [TRACE_COUNTERS] = "counters",
        [TRACE_GPU_LAUNCH] = "gpu_launch",
        [TRACE_GPU_WORK] = "gpu_work",
        [TRACE_PROBE] = "probe",
        [TRACE_SPAN_BEGIN] = "span_begin",
        [TRACE_SPAN_END] = "span_end",
        [TRACE_LOST] = "lost",
    };

    _Static_assert(ARRAY_SIZE(names) == TRACE_KIND_COUNT, "every kind needs a name");
    return names[kind];
}

const char *trace_reason_name(uint32_t reason)
{
    static const char *const names[] = {
        [TRACE_REASON_PREEMPTED] = "preempted",
        [TRACE_REASON_SLEEP] = "sleep",
        [TRACE_REASON_IO] = "io",
        [TRACE_REASON_UNINTERRUPTIBLE] = "uninterruptible",
        [TRACE_REASON_STOPPED] = "stopped",
        [TRACE_REASON_EXIT] = "exit",
    };

    return reason < ARRAY_SIZE(names) ? names[reason] : "unknown";
}

const char *trace_waker_name(uint32_t waker)
{
    static const char *const names[] = {
        [TRACE_WAKER_THREAD] = "thread",
        [TRACE_WAKER_INTERRUPT] = "interrupt",
        [TRACE_WAKER_OUTSIDE] = "outside",
    };

    return waker < ARRAY_SIZE(names) ? names[waker] : "unknown";
}

struct units_text trace_format_offset(uint64_t time, uint64_t origin)
{
    uint64_t distance = time < origin ? origin - time : time - origin;
    struct units_text result;

    snprintf(result.text, sizeof(result.text), "%s%llu.%09llus", time < origin ? "-" : "",
             distance / SECOND, distance % SECOND);
    return result;
}

struct units_text trace_format_utc(uint64_t unix_time)
{
    struct units_text result = units_format_time(unix_time);
    size_t length = strlen(result.text) - 1;

    snprintf(result.text + length, sizeof(result.text) - length, ".%09lluZ", unix_time % SECOND);
    return result;
}

void trace_argument_describe(const struct trace_argument *argument, struct buffer *text)
{
    if (argument->type == TRACE_ARGUMENT_SIGNED)
        buffer_format(text, "%" PRId64, (int64_t)argument->number);
    else if (argument->type == TRACE_ARGUMENT_UNSIGNED)
        buffer_format(text, "%" PRIu64, argument->number);
    else if (argument->type == TRACE_ARGUMENT_POINTER)
        buffer_format(text, "0x%" PRIx64, argument->number);
    else
        buffer_append_text(text, argument->type == TRACE_ARGUMENT_STRING ? argument->text
                                                                         : TRACE_UNREADABLE_TEXT);
}

char *trace_fill_name(const char *pattern, struct cursor arguments, struct buffer *name)
{
    const char *limit = pattern + strnlen(pattern, TRACE_NAME_LIMIT);

    name->count = 0;
    while (pattern < limit && name->count < TRACE_NAME_LIMIT) {
        bool is_doubled = (*pattern == '{' || *pattern == '}') && pattern[1] == *pattern;
        const char *end =
            *pattern == '{' && !is_doubled ? memchr(pattern, '}', (size_t)(limit - pattern)) : NULL;
        struct trace_argument argument;

        if (!end)
            vector_push(name, *pattern);
        else if (trace_argument_find(arguments, pattern + 1, (size_t)(end - pattern - 1),
                                     &argument))
            trace_argument_describe(&argument, name);
        else
            vector_push(name, '?');
        pattern = end ? end + 1 : pattern + 1 + is_doubled;
    }

    name->count = MINIMUM(name->count, (size_t)TRACE_NAME_LIMIT);
    return buffer_text(name);
}

const char *trace_leaf_name(const struct profile *profile, uint32_t total, bool skips_kernel)
{
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t leaf = profile->totals.items[total].stack;
    uint32_t link = leaf;

    while (skips_kernel && link && profile->frames.items[stacks[link].frame].kind == FRAME_KERNEL)
        link = stacks[link].parent;

    return profile_frame_name(profile, &profile->frames.items[stacks[link ? link : leaf].frame]);
}

const char *trace_label_text(const struct profile *profile, uint32_t total, const char *key)
{
    uint32_t labels = profile->totals.items[total].labels;

    return profile_string(profile, profile_find_text(profile, labels, key));
}

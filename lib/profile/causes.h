/* Why a thread or a task waited: the values of the label `cause`, and what names a culprit. */
#pragma once

#define PROFILE_CAUSE_KEY "cause"
/* For CAUSE_PREEMPTED, the service that had the CPU. */
#define PROFILE_BY_KEY "by"
/* In `wakeup`, between the stack that waited for an interpreter's lock and the holder's. */
#define PROFILE_HELD_BY "[held by]"

#define CAUSES(X) \
    X(OTHER, "other") \
    X(GIL, "gil") \
    X(LOCK, "lock") \
    X(CHANNEL, "channel") \
    X(NETWORK, "network") \
    X(PIPE, "pipe") \
    X(DISK, "disk") \
    X(TIMER, "timer") \
    X(CHILD, "child") \
    X(POLL, "poll") \
    X(PAGE_FAULT, "page fault") \
    X(GC, "gc") \
    X(THROTTLED, "throttled") \
    X(PREEMPTED, "preempted") \
    X(STOLEN, "stolen")

#define CAUSE_ENUMERATOR(ID, name) CAUSE_##ID,
#define CAUSE_NAME(ID, name) name,

enum wait_cause {
    CAUSES(CAUSE_ENUMERATOR) CAUSE_COUNT,
};

static inline const char *cause_name(enum wait_cause cause)
{
    static const char *const names[] = {CAUSES(CAUSE_NAME)};

    return names[cause < CAUSE_COUNT ? cause : CAUSE_OTHER];
}

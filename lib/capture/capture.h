/*
 * The interface through which a front end profiles: it starts a collector, and receives symbolized
 * profiles from it.
 *
 * Create the capture while the process is privileged and has no other thread. Nothing after that
 * needs privilege. One thread calls capture_next. Any thread may send the commands.
 */
#pragma once

#include "lib/capture/settings.h"
#include "lib/ipc/collector_messages.h"
#include "lib/profile/runtimes.h"
#include "lib/trace/chunk.h"

struct capture;

struct process_count_list {
    VECTOR_FIELDS(struct process_counts);
};

struct interpreter_list {
    VECTOR_FIELDS(struct interpreter_status);
};

static inline const struct runtime_terms *interpreter_terms(const struct interpreter_status *status)
{
    return &runtime_terms[status->runtime - RUNTIME_NONE - 1];
}

/* At most a second of profile, unless the settings let it grow. Slices adjoin. */
struct capture_slice {
    /* Monotonic. */
    uint64_t begin;
    uint64_t end;
    /* Only whole windows, and the stretches between cuts, have all of their time off the CPU. */
    bool ends_window;
    /* A reference. */
    struct profile *profile;
    /* If the settings ask for them. Valid until the next slice. */
    const struct process_count_list *counts;
    /* The same. They are in order of time. For TRACE_COUNTERS, the data is each event's
     * event_count. */
    const struct trace_chunk *timeline;
    struct collector_status status;
    /* All that have been seen so far. Valid until the next slice. */
    const struct interpreter_list *interpreters;
};

/*
 * Returns once sampling has begun, and borrows the settings. Any failure has been logged, and is
 * PROBE_MISTAKEN if a probe names what is not there.
 */
int capture_create(const struct capture_settings *settings, struct capture **capture);

/* Call after giving up privilege, before capture_next. Does nothing without URLs. Logs any failure.
 */
int capture_use_debuginfod(struct capture *capture, const char *default_cache);

/* Ends the collector and waits for it, so that nothing is left behind. Kills it if it is stuck. */
void capture_destroy(struct capture *capture);

/* The monotonic time at which sampling began. */
uint64_t capture_origin(const struct capture *capture);

struct collector_status capture_first_status(const struct capture *capture);

/* Waits for the next slice. Returns 1, or 0 after the last, or an error if the collector is gone.
 */
int capture_next(struct capture *capture, struct capture_slice *slice);

/*
 * The commands. Each fails with -ETIMEDOUT within half a second if the collector has stopped
 * reading them. Hold no lock meanwhile.
 */

/* Has the last slice end at a monotonic time. */
int capture_stop(struct capture *capture, uint64_t time);

/* Has one slice end and the next begin at a monotonic time, which must be a little way off. */
int capture_cut(struct capture *capture, uint64_t time);

/* Ends the open slice now. Unlike a cut, it leaves waits in progress for a later slice. */
int capture_flush(struct capture *capture);

int capture_set_rate(struct capture *capture, uint32_t rate);

/* Measures `await` from now until a time, which replaces any earlier one. */
int capture_read_tasks(struct capture *capture, uint64_t until);

/* The rest are for the thread that created the capture. */

/* Has the last slice end now. A collector that has been stopped is resumed first. */
void capture_finish(struct capture *capture);

/* Call it repeatedly after capture_finish. It is true once the collector has not run for 3 s. */
bool capture_is_stuck(struct capture *capture);

/* Makes capture_next fail without waiting for the collector. */
void capture_abort(struct capture *capture);

/* Kills the collector, and so its inspectors, even while another thread is in capture_next. */
void capture_kill(struct capture *capture);

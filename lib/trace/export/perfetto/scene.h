/* The state and functions that the files of the Perfetto export share. */
#pragma once

#include "lib/trace/analysis/walk.h"
#include "lib/trace/export/perfetto/stacks.h"
#include "lib/trace/export/perfetto/tracks.h"

/* A launch waits for its work, since its one mark must list an arrow to each kernel. */
struct perfetto_launches {
    /* A ring of struct perfetto_launch, oldest first. */
    struct perfetto_launch *ring;
    size_t first;
    size_t count;
    size_t flow_count;
    struct map by_correlation;
};

struct perfetto_scene {
    struct trace_walk walk;
    const struct trace_header *header;
    const struct trace_selection *selection;
    struct perfetto_writer writer;
    struct perfetto_stacks stacks;
    struct perfetto_scope cpus;
    struct perfetto_scope losses;
    struct perfetto_launches launches;
    /* By probe, the first that has the same track. */
    uint32_t *track_leaders;
    struct buffer name;
    /* Slices that found no lane. */
    uint64_t left_out;
};

/* A wake-up's arrow ends at the thread's next turn on a CPU, so it is held until that is drawn. */
struct perfetto_wakeup {
    bool is_held;
    uint32_t waker;
    uint64_t link;
    struct sorter_key key;
    /* The waker's, or 0 if it is not shown. */
    uint64_t track;
};

struct perfetto_thread {
    struct perfetto_scope scope;
    struct perfetto_wakeup wakeup;
};

struct perfetto_scope *perfetto_process_of(struct trace_process *process);
struct perfetto_thread *perfetto_thread_of(struct trace_thread *thread);

/* A key that follows all that has been given out. */
struct sorter_key perfetto_key(struct perfetto_scene *scene, uint64_t time);

/* Finds a track in the row for a slice. Returns 0, and counts that, if there is none. */
uint64_t perfetto_place(struct perfetto_scene *scene, struct perfetto_row *row,
                        struct trace_interval interval);

void perfetto_draw_slice(struct perfetto_scene *scene, struct trace_interval interval,
                         struct perfetto_event event);

/* In threads.c. */
void perfetto_draw_state(void *context, struct trace_thread *thread, enum trace_state state,
                         struct trace_interval interval);
void perfetto_hold_wakeup(struct perfetto_scene *scene, const struct trace_event *event,
                          struct trace_thread *thread);
void perfetto_end_thread(void *context, struct trace_thread *thread);
void perfetto_end_process(void *context, struct trace_process *process);

/* In probes.c. */
void perfetto_find_track_leaders(struct perfetto_scene *scene);
void perfetto_draw_probe(struct perfetto_scene *scene, const struct trace_event *event,
                         struct trace_thread *thread);
void perfetto_open_span(void *context, struct trace_span *span, const struct trace_event *event);
void perfetto_draw_span(void *context, struct trace_span *span, struct trace_thread *thread);

/* In gpu.c. */
void perfetto_hold_launch(struct perfetto_scene *scene, const struct trace_event *event,
                          struct trace_thread *thread);
void perfetto_draw_gpu_work(struct perfetto_scene *scene, const struct trace_event *event,
                            struct trace_thread *thread);
void perfetto_end_launches(struct perfetto_scene *scene);

/* A trace as a Perfetto file: which track each kind of event goes on. */
#include <inttypes.h>
#include <math.h>
#include <sys/wait.h>

#include "lib/base/log.h"
#include "lib/trace/export/export.h"
#include "lib/trace/export/perfetto/scene.h"
#include "lib/trace/wording.h"

#define CPU_MODE_KERNEL 1
#define CPU_MODE_USER 2
#define CHILDREN_BY_RANK 3

static struct cursor data_of(const struct perfetto_scene *scene, const struct trace_event *event)
{
    return trace_chunk_data(&scene->walk.stretch->chunk, event);
}

static void draw_milestone(struct perfetto_scene *scene, const struct trace_event *event,
                           struct trace_thread *thread)
{
    struct perfetto_writer *writer = &scene->writer;
    struct cursor data = data_of(scene, event);
    int status = (int)event->value;

    if (event->kind == TRACE_EXEC)
        perfetto_annotate_text(writer, "path", cursor_string(&data));
    else if (event->kind == TRACE_EXIT && WIFSIGNALED(status))
        perfetto_annotate_number(writer, "signal", (uint64_t)WTERMSIG(status));
    else if (event->kind == TRACE_EXIT)
        perfetto_annotate_number(writer, "code", (uint64_t)WEXITSTATUS(status));
    else if (event->link)
        perfetto_annotate_number(writer, "parent_tid", (uint32_t)event->link);

    uint64_t track = perfetto_scope_track(writer, &perfetto_thread_of(thread)->scope);
    perfetto_write_event(writer, PERFETTO_INSTANT, perfetto_key(scene, event->time),
                         (struct perfetto_event){track, trace_kind_name(event->kind)});
}

static void draw_sample(struct perfetto_scene *scene, const struct trace_event *event,
                        struct trace_thread *thread)
{
    const struct profile *profile = scene->walk.stretch->profile;
    uint32_t leaf = profile->stacks.items[profile->totals.items[event->total].stack].frame;
    Perfetto__Sample sample = PERFETTO__SAMPLE__INIT;

    sample.has_cpu = event->cpu != TRACE_NO_CPU;
    sample.cpu = event->cpu;
    sample.pid = event->pid;
    sample.tid = thread->tid;
    sample.callstack = perfetto_stacks_intern(&scene->stacks, event->total);
    sample.cpu_mode =
        profile->frames.items[leaf].kind == FRAME_KERNEL ? CPU_MODE_KERNEL : CPU_MODE_USER;
    if (!sample.callstack)
        return;

    /* A sample names no track, but its thread must have one to have a name. */
    perfetto_scope_track(&scene->writer, &perfetto_thread_of(thread)->scope);
    perfetto_write_sample(&scene->writer, event->time, &sample);
}

static void draw_wait(struct perfetto_scene *scene, const struct trace_event *event,
                      struct trace_thread *thread, struct trace_interval shown)
{
    const struct profile *profile = scene->walk.stretch->profile;
    struct perfetto_row *row =
        perfetto_row(&perfetto_thread_of(thread)->scope, ROW_WAITS, 0, "waits");
    struct perfetto_event wait = {perfetto_place(scene, row, shown),
                                  trace_leaf_name(profile, event->total, true),
                                  perfetto_stacks_intern(&scene->stacks, event->total)};

    if (!wait.track)
        return;

    perfetto_annotate_text(&scene->writer, "state",
                           trace_label_text(profile, event->total, "state"));
    perfetto_draw_slice(scene, shown, wait);
}

/* A value stands for as long as the thread ran, and is 0 while it is off the CPU. */
static void draw_counters(struct perfetto_scene *scene, const struct trace_event *event,
                          struct trace_thread *thread, struct trace_interval shown)
{
    struct cursor data = data_of(scene, event);

    for (size_t i = 0; i < scene->header->counters.count && data.left >= sizeof(double); i++) {
        double value = cursor_value(&data, double);
        if (!isfinite(value))
            continue;

        struct perfetto_row *row = perfetto_row(&perfetto_thread_of(thread)->scope, ROW_COUNTER, i,
                                                "%s", scene->header->counters.items[i]);
        uint64_t track = perfetto_row_track(&scene->writer, row, 0);

        /* The zero that ended the last turn must not land within this one. */
        uint64_t begin = MAXIMUM(shown.begin, MINIMUM(row->lanes.items[0].busy_until, shown.end));
        row->lanes.items[0].busy_until = shown.end;
        perfetto_write_event(&scene->writer, PERFETTO_COUNTER, perfetto_key(scene, begin),
                             (struct perfetto_event){track, .counter_value = value});
        perfetto_write_event(&scene->writer, PERFETTO_COUNTER, perfetto_key(scene, shown.end),
                             (struct perfetto_event){track});
    }
}

static void draw_kernel_work(struct perfetto_scene *scene, const struct trace_event *event,
                             struct trace_interval shown)
{
    static const char *const names[] = {"hard interrupts", "soft interrupts", "queued work"};
    unsigned place = event->kind - TRACE_HARD_INTERRUPT;
    struct perfetto_row *row = perfetto_row(&scene->cpus, ROW_HARD_INTERRUPTS + place, event->cpu,
                                            "CPU %u %s", event->cpu, names[place]);
    struct cursor data = data_of(scene, event);
    struct perfetto_event work = {perfetto_place(scene, row, shown), cursor_string(&data)};

    if (!work.track)
        return;

    if (event->tid)
        perfetto_annotate_number(&scene->writer, "tid", event->tid);
    perfetto_draw_slice(scene, shown, work);
}

static void draw_loss(struct perfetto_scene *scene, const struct trace_event *event,
                      struct trace_interval shown)
{
    struct cursor data = data_of(scene, event);
    AUTO_FREE char *name = memory_format("lost: %s", cursor_string(&data));
    struct perfetto_row *row = perfetto_row(&scene->losses, ROW_LOSSES, 0, "lost events");
    uint64_t track = perfetto_place(scene, row, shown);

    if (!track)
        return;

    perfetto_annotate_number(&scene->writer, "count", event->value);
    if (event->cpu != TRACE_NO_CPU)
        perfetto_annotate_number(&scene->writer, "cpu", event->cpu);
    if (event->pid)
        perfetto_annotate_number(&scene->writer, "pid", event->pid);
    if (event->tid)
        perfetto_annotate_number(&scene->writer, "tid", event->tid);
    perfetto_draw_slice(scene, shown, (struct perfetto_event){track, name});
}

static void draw_on_thread(struct perfetto_scene *scene, const struct trace_event *event,
                           struct trace_thread *thread, struct trace_interval shown)
{
    if (event->kind == TRACE_FORK || event->kind == TRACE_EXEC || event->kind == TRACE_EXIT)
        draw_milestone(scene, event, thread);
    else if (event->kind == TRACE_SAMPLE)
        draw_sample(scene, event, thread);
    else if (event->kind == TRACE_WAIT)
        draw_wait(scene, event, thread, shown);
    else if (event->kind == TRACE_COUNTERS)
        draw_counters(scene, event, thread, shown);
    else if (event->kind == TRACE_GPU_LAUNCH)
        perfetto_hold_launch(scene, event, thread);
    else if (event->kind == TRACE_PROBE)
        perfetto_draw_probe(scene, event, thread);
}

static void draw_event(void *context, const struct trace_event *event, struct trace_thread *thread)
{
    struct perfetto_scene *scene = context;
    struct trace_interval shown = trace_event_interval(event);
    bool is_within = trace_selection_clip(scene->selection, &shown);

    scene->walk.error = MINIMUM(scene->writer.events.error, scene->writer.tracks.error);

    /* It is drawn on the waker, which may be selected when the woken thread is not. */
    if (event->kind == TRACE_WAKEUP && thread && is_within)
        perfetto_hold_wakeup(scene, event, thread);
    if (!trace_selects_source(scene->selection, event))
        return;

    if (event->kind == TRACE_GPU_WORK && thread)
        perfetto_draw_gpu_work(scene, event, thread);
    else if (is_within && event->kind >= TRACE_HARD_INTERRUPT && event->kind <= TRACE_QUEUED_WORK)
        draw_kernel_work(scene, event, shown);
    else if (is_within && event->kind == TRACE_LOST)
        draw_loss(scene, event, shown);
    else if (is_within && thread)
        draw_on_thread(scene, event, thread, shown);
}

static void begin_stretch(void *context, const struct trace_stretch *stretch)
{
    perfetto_stacks_begin(&((struct perfetto_scene *)context)->stacks, stretch->profile);
}

static void end_group(struct perfetto_scene *scene, struct perfetto_scope *scope, const char *name)
{
    Perfetto__Track track = PERFETTO__TRACK__INIT;

    track.uuid = scope->track;
    track.has_child_ordering = true;
    track.child_ordering = CHILDREN_BY_RANK;
    if (track.uuid)
        perfetto_write_track(&scene->writer, &track, name);
    perfetto_scope_deinit(scope);
}

int trace_export_perfetto(struct trace_export *job, struct trace_sink *sink)
{
    AUTO_FREE struct perfetto_scene *scene = NEW(struct perfetto_scene);

    scene->header = trace_reader_header(job->reader);
    scene->selection = job->selection;
    scene->stacks.writer = &scene->writer;
    scene->walk = (struct trace_walk){
        job->reader,
        {scene, begin_stretch, draw_event, perfetto_draw_state, perfetto_open_span,
         perfetto_draw_span, perfetto_end_thread, perfetto_end_process},
    };
    perfetto_writer_init(&scene->writer, sink, scene->header);
    perfetto_find_track_leaders(scene);

    int error = trace_walk_run(&scene->walk);
    perfetto_end_launches(scene);
    end_group(scene, &scene->cpus, "CPUs");
    end_group(scene, &scene->losses, "Losses");
    if (!error)
        error = trace_selection_check(job->selection, job->reader);
    if (!error)
        error = perfetto_writer_finish(&scene->writer);
    if (!error && scene->left_out > 0)
        log_message("left out %" PRIu64 " slices, since at most %d may overlap on a track",
                    scene->left_out, PERFETTO_LANE_LIMIT);

    job->has_matched = scene->writer.event_count > 0;
    perfetto_stacks_deinit(&scene->stacks);
    perfetto_writer_deinit(&scene->writer);
    vector_deinit(&scene->name);
    free(scene->track_leaders);
    return error;
}

/* What each thread and CPU was doing, and who woke whom. */
#include "lib/trace/export/perfetto/scene.h"
#include "lib/trace/wording.h"

static const char *name_state(enum trace_state state, uint32_t reason)
{
    static const char *const blocked[] = {
        [TRACE_REASON_SLEEP] = "blocked: sleep",
        [TRACE_REASON_IO] = "blocked: io",
        [TRACE_REASON_UNINTERRUPTIBLE] = "blocked: uninterruptible",
        [TRACE_REASON_STOPPED] = "blocked: stopped",
    };

    if (state == TRACE_STATE_BLOCKED)
        return reason < ARRAY_SIZE(blocked) && blocked[reason] ? blocked[reason] : "blocked";
    if (state == TRACE_STATE_UNKNOWN)
        return "unknown";
    return state == TRACE_STATE_RUNNING ? "running" : "runnable";
}

/* Marks the wake-up on the waker's track. Returns its arrow, if it gets one. */
static uint64_t release_wakeup(struct perfetto_scene *scene, struct trace_thread *thread,
                               bool has_target)
{
    struct perfetto_wakeup *wakeup = &perfetto_thread_of(thread)->wakeup;
    bool is_shown = wakeup->is_held && wakeup->track;
    uint64_t flow = is_shown && has_target ? perfetto_next_id(&scene->writer) : 0;

    wakeup->is_held = false;
    if (!is_shown)
        return 0;

    perfetto_annotate_number(&scene->writer, "woken_tid", thread->tid);
    perfetto_write_event(
        &scene->writer, PERFETTO_INSTANT, wakeup->key,
        (struct perfetto_event){wakeup->track, "wakeup", .flows = &flow, .flow_count = flow != 0});
    return flow;
}

void perfetto_hold_wakeup(struct perfetto_scene *scene, const struct trace_event *event,
                          struct trace_thread *thread)
{
    struct perfetto_wakeup *wakeup = &perfetto_thread_of(thread)->wakeup;
    struct trace_thread *waker = trace_walk_find(&scene->walk, event->link);

    release_wakeup(scene, thread, false);
    *wakeup = (struct perfetto_wakeup){true, event->detail, event->link,
                                       perfetto_key(scene, event->time)};

    /* With no thread to start from, the arrow starts where the woken one becomes runnable. */
    if (!waker || !trace_selects_thread(scene->selection, waker->process->pid, waker->tid))
        waker = thread;
    if (trace_selects_thread(scene->selection, waker->process->pid, waker->tid))
        wakeup->track = perfetto_scope_track(&scene->writer, &perfetto_thread_of(waker)->scope);
}

static void draw_on_cpu(struct perfetto_scene *scene, const struct trace_thread *thread,
                        struct trace_interval interval)
{
    struct perfetto_row *row =
        perfetto_row(&scene->cpus, ROW_CPU, thread->cpu, "CPU %u", thread->cpu);
    uint64_t track = perfetto_place(scene, row, interval);

    if (!track)
        return;

    perfetto_annotate_number(&scene->writer, "tid", thread->tid);
    perfetto_draw_slice(scene, interval, (struct perfetto_event){track, thread->name});
}

static void annotate_waker(struct perfetto_scene *scene, const struct perfetto_wakeup *wakeup)
{
    if (wakeup->link)
        perfetto_annotate_number(&scene->writer, "waker_tid", (uint32_t)wakeup->link);
    else
        perfetto_annotate_text(&scene->writer, "waker", trace_waker_name(wakeup->waker));
}

void perfetto_draw_state(void *context, struct trace_thread *thread, enum trace_state state,
                         struct trace_interval interval)
{
    struct perfetto_scene *scene = context;
    struct perfetto_thread *notes = perfetto_thread_of(thread);
    bool is_shown = trace_selects_thread(scene->selection, thread->process->pid, thread->tid) &&
                    trace_selection_clip(scene->selection, &interval);
    bool is_running = state == TRACE_STATE_RUNNING;
    struct perfetto_event event = {.name = name_state(state, thread->reason)};

    if (state != TRACE_STATE_RUNNABLE)
        event.ended_flow = release_wakeup(
            scene, thread, is_shown && is_running && notes->wakeup.key.time <= interval.begin);
    if (!is_shown)
        return;

    if (notes->wakeup.is_held)
        annotate_waker(scene, &notes->wakeup);
    if (is_running && thread->cpu != TRACE_NO_CPU)
        perfetto_annotate_number(&scene->writer, "cpu", thread->cpu);
    event.track =
        perfetto_row_track(&scene->writer, perfetto_row(&notes->scope, ROW_STATE, 0, "state"), 0);
    perfetto_draw_slice(scene, interval, event);

    if (is_running && thread->cpu != TRACE_NO_CPU)
        draw_on_cpu(scene, thread, interval);
}

void perfetto_end_thread(void *context, struct trace_thread *thread)
{
    struct perfetto_scene *scene = context;
    struct perfetto_thread *notes = perfetto_thread_of(thread);
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Thread description = PERFETTO__THREAD__INIT;

    release_wakeup(scene, thread, false);
    description.pid = (int32_t)thread->process->pid;
    description.tid = (int32_t)thread->tid;
    track.uuid = notes->scope.track;
    track.thread = &description;
    if (track.uuid)
        perfetto_write_track(&scene->writer, &track, thread->name);

    perfetto_scope_deinit(&notes->scope);
    free(notes);
}

void perfetto_end_process(void *context, struct trace_process *process)
{
    struct perfetto_scene *scene = context;
    struct perfetto_scope *scope = perfetto_process_of(process);
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Process description = PERFETTO__PROCESS__INIT;

    description.pid = (int32_t)process->pid;
    track.uuid = scope->track;
    track.process = &description;
    if (track.uuid)
        perfetto_write_track(&scene->writer, &track, process->name);

    perfetto_scope_deinit(scope);
    free(scope);
}

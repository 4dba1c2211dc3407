/*
 * Spans and probes' hits. A thread's own nest on its track, and one that would cross another goes
 * on a track of its probe's. Those with a named track or a goroutine get lanes under the process.
 */
#include "lib/base/clock.h"
#include "lib/trace/export/perfetto/scene.h"
#include "lib/trace/wording.h"

/* What a span's notes hold. */
enum {
    NOTE_ORDER,
    NOTE_CALLSTACK,
    NOTE_LANE
};

void perfetto_find_track_leaders(struct perfetto_scene *scene)
{
    AUTO_VECTOR VECTOR(uint32_t) firsts = {0};
    struct string_table tracks;

    string_table_init(&tracks);
    vector_push(&firsts, 0);
    scene->track_leaders = NEW_ARRAY(uint32_t, scene->header->probes.count + 1);
    for (uint32_t probe = 0; probe < scene->header->probes.count; probe++) {
        uint32_t index = string_table_intern(&tracks, scene->header->probes.items[probe].track);

        if (index == firsts.count)
            vector_push(&firsts, probe);
        scene->track_leaders[probe] = index ? firsts.items[index] : probe;
    }
    string_table_deinit(&tracks);
}

static struct perfetto_row *row_of(struct perfetto_scene *scene, struct perfetto_scope *scope,
                                   uint32_t index)
{
    const struct trace_probe *probe = &scene->header->probes.items[index];

    return perfetto_row(scope, ROW_PROBE, scene->track_leaders[index], "%s",
                        *probe->track ? probe->track : probe->name);
}

static const char *describe(struct perfetto_scene *scene, uint32_t probe, struct cursor arguments)
{
    const char *name =
        trace_fill_name(scene->header->probes.items[probe].name, arguments, &scene->name);
    struct trace_argument argument;

    while (trace_argument_next(&arguments, &argument))
        perfetto_annotate(&scene->writer, &argument);
    return name;
}

void perfetto_draw_probe(struct perfetto_scene *scene, const struct trace_event *event,
                         struct trace_thread *thread)
{
    struct perfetto_writer *writer = &scene->writer;
    struct perfetto_event mark = {.callstack =
                                      perfetto_stacks_intern(&scene->stacks, event->total)};

    mark.name =
        describe(scene, event->detail, trace_chunk_data(&scene->walk.stretch->chunk, event));
    if (*scene->header->probes.items[event->detail].track) {
        perfetto_annotate_number(writer, "tid", thread->tid);
        mark.track = perfetto_row_track(
            writer, row_of(scene, perfetto_process_of(thread->process), event->detail), 0);
    } else {
        mark.track = perfetto_scope_track(writer, &perfetto_thread_of(thread)->scope);
    }
    perfetto_write_event(writer, PERFETTO_INSTANT, perfetto_key(scene, event->time), mark);
}

static bool needs_lane(const struct perfetto_scene *scene, const struct trace_span *span)
{
    return span->link || *scene->header->probes.items[span->probe].track;
}

void perfetto_open_span(void *context, struct trace_span *span, const struct trace_event *event)
{
    struct perfetto_scene *scene = context;

    span->notes[NOTE_ORDER] = perfetto_next_id(&scene->writer);
    if (event->time < scene->selection->to && trace_selects_source(scene->selection, event))
        span->notes[NOTE_CALLSTACK] = perfetto_stacks_intern(&scene->stacks, event->total);

    if (span->outer)
        span->notes[NOTE_LANE] = span->outer->notes[NOTE_LANE];
    else if (needs_lane(scene, span))
        span->notes[NOTE_LANE] =
            perfetto_row_take(row_of(scene, perfetto_process_of(span->process), span->probe),
                              (struct trace_interval){span->interval.begin, FOREVER});
}

static uint64_t track_of(struct perfetto_scene *scene, const struct trace_span *span,
                         struct trace_thread *thread)
{
    struct perfetto_writer *writer = &scene->writer;

    if (needs_lane(scene, span))
        return perfetto_row_track(writer,
                                  row_of(scene, perfetto_process_of(span->process), span->probe),
                                  span->notes[NOTE_LANE]);

    struct perfetto_scope *scope = &perfetto_thread_of(thread)->scope;
    return span->is_crossed ? perfetto_row_track(writer, row_of(scene, scope, span->probe), 0)
                            : perfetto_scope_track(writer, scope);
}

void perfetto_draw_span(void *context, struct trace_span *span, struct trace_thread *thread)
{
    struct perfetto_scene *scene = context;
    struct perfetto_writer *writer = &scene->writer;
    struct trace_interval shown = span->interval;
    size_t lane = span->notes[NOTE_LANE];

    if (needs_lane(scene, span) && !span->outer && lane != PERFETTO_NO_LANE)
        row_of(scene, perfetto_process_of(span->process), span->probe)
            ->lanes.items[lane]
            .busy_until = span->interval.end;
    if (!trace_selects_thread(scene->selection, span->process->pid, span->tid) ||
        !trace_selection_clip(scene->selection, &shown))
        return;

    scene->left_out += lane == PERFETTO_NO_LANE;
    if (lane == PERFETTO_NO_LANE)
        return;

    struct perfetto_event event = {track_of(scene, span, thread),
                                   .callstack = span->notes[NOTE_CALLSTACK]};
    if (!span->is_finished)
        perfetto_annotate_text(writer, "unfinished", "its end was not seen");
    if (span->has_losses)
        perfetto_annotate_text(writer, "events_lost", "its ends may not belong together");
    if (needs_lane(scene, span))
        perfetto_annotate_number(writer, "tid", span->tid);
    event.name =
        describe(scene, span->probe, cursor_over(span->arguments.items, span->arguments.count));

    perfetto_write_event(writer, PERFETTO_BEGIN,
                         (struct sorter_key){shown.begin, span->notes[NOTE_ORDER]}, event);
    perfetto_write_event(writer, PERFETTO_END, perfetto_key(scene, shown.end),
                         (struct perfetto_event){event.track});
}

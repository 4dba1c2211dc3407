#include "lib/trace/export/perfetto/scene.h"

struct perfetto_scope *perfetto_process_of(struct trace_process *process)
{
    if (!process->notes)
        process->notes = NEW(struct perfetto_scope);
    return process->notes;
}

struct perfetto_thread *perfetto_thread_of(struct trace_thread *thread)
{
    if (!thread->notes) {
        struct perfetto_thread *notes = NEW(struct perfetto_thread);

        notes->scope.parent = perfetto_process_of(thread->process);
        thread->notes = notes;
    }
    return thread->notes;
}

struct sorter_key perfetto_key(struct perfetto_scene *scene, uint64_t time)
{
    return (struct sorter_key){time, perfetto_next_id(&scene->writer)};
}

uint64_t perfetto_place(struct perfetto_scene *scene, struct perfetto_row *row,
                        struct trace_interval interval)
{
    size_t lane = perfetto_row_take(row, interval);

    scene->left_out += lane == PERFETTO_NO_LANE;
    return lane == PERFETTO_NO_LANE ? 0 : perfetto_row_track(&scene->writer, row, lane);
}

void perfetto_draw_slice(struct perfetto_scene *scene, struct trace_interval interval,
                         struct perfetto_event event)
{
    perfetto_write_event(&scene->writer, PERFETTO_BEGIN, perfetto_key(scene, interval.begin),
                         event);
    perfetto_write_event(&scene->writer, PERFETTO_END, perfetto_key(scene, interval.end),
                         (struct perfetto_event){event.track});
}

/* Work on GPUs' streams, and an arrow to each piece from its launch. */
#include "lib/trace/export/perfetto/scene.h"
#include "lib/trace/wording.h"

/* Work whose launch has been let go gets a second mark at the same time. */
#define LAUNCH_LIMIT 32768
#define FLOW_LIMIT 262144
#define FAN_LIMIT 16384

struct perfetto_launch {
    uint64_t process_track;
    uint64_t correlation;
    uint64_t track;
    struct sorter_key key;
    VECTOR(uint64_t) flows;
};

static uint64_t key_of(uint64_t process_track, uint64_t correlation)
{
    return process_track << 32 ^ correlation;
}

static void draw_oldest(struct perfetto_scene *scene)
{
    struct perfetto_launches *launches = &scene->launches;
    struct perfetto_launch *launch = &launches->ring[launches->first];
    uint64_t key = key_of(launch->process_track, launch->correlation);

    perfetto_annotate_number(&scene->writer, "correlation", launch->correlation);
    perfetto_write_event(&scene->writer, PERFETTO_INSTANT, launch->key,
                         (struct perfetto_event){launch->track, "GPU launch",
                                                 .flows = launch->flows.items,
                                                 .flow_count = launch->flows.count});

    if (map_get(&launches->by_correlation, key) == launch)
        map_remove(&launches->by_correlation, key);
    launches->flow_count -= launch->flows.count;
    launches->first = (launches->first + 1) % LAUNCH_LIMIT;
    launches->count--;
    vector_deinit(&launch->flows);
}

/* Either the launch or its work may come first. */
static struct perfetto_launch *find_launch(struct perfetto_scene *scene,
                                           struct trace_thread *thread, uint64_t correlation,
                                           uint64_t time)
{
    struct perfetto_launches *launches = &scene->launches;
    struct perfetto_scope *scope = &perfetto_thread_of(thread)->scope;
    uint64_t track = perfetto_scope_track(&scene->writer, scope);
    uint64_t key = key_of(scope->parent->track, correlation);

    while (launches->flow_count >= FLOW_LIMIT)
        draw_oldest(scene);

    struct perfetto_launch *launch = map_get(&launches->by_correlation, key);
    if (launch && launch->track == track && launch->correlation == correlation &&
        launch->key.time == time && launch->flows.count < FAN_LIMIT)
        return launch;

    if (!launches->ring)
        launches->ring = NEW_ARRAY(struct perfetto_launch, LAUNCH_LIMIT);
    if (launches->count == LAUNCH_LIMIT)
        draw_oldest(scene);

    launch = &launches->ring[(launches->first + launches->count++) % LAUNCH_LIMIT];
    *launch = (struct perfetto_launch){scope->parent->track, correlation, track,
                                       perfetto_key(scene, time)};
    map_set(&launches->by_correlation, key, launch);
    return launch;
}

void perfetto_hold_launch(struct perfetto_scene *scene, const struct trace_event *event,
                          struct trace_thread *thread)
{
    find_launch(scene, thread, event->link, event->time);
}

void perfetto_draw_gpu_work(struct perfetto_scene *scene, const struct trace_event *event,
                            struct trace_thread *thread)
{
    const struct trace_stretch *stretch = scene->walk.stretch;
    struct cursor data = trace_chunk_data(&stretch->chunk, event);
    struct trace_gpu_place place = cursor_value(&data, struct trace_gpu_place);

    /* No work precedes its launch, whatever the device's clock says. Its arrow would reverse. */
    uint64_t begin = MAXIMUM(event->time, MINIMUM(place.launched_at, (uint64_t)INT64_MAX / 2));
    struct trace_interval shown = {begin, begin + event->duration};
    if (!trace_selection_clip(scene->selection, &shown))
        return;

    struct perfetto_row *row = perfetto_row(perfetto_process_of(thread->process), ROW_GPU_STREAM,
                                            (uint64_t)place.device << 32 | place.stream,
                                            "GPU %u stream %u", place.device, place.stream);
    struct perfetto_event work = {perfetto_place(scene, row, shown),
                                  trace_leaf_name(stretch->profile, event->total, false),
                                  perfetto_stacks_intern(&scene->stacks, event->total)};
    if (!work.track)
        return;

    if (event->tid && place.launched_at && place.launched_at >= scene->selection->from &&
        place.launched_at <= shown.begin) {
        struct perfetto_launch *launch = find_launch(scene, thread, event->link, place.launched_at);

        work.ended_flow = perfetto_next_id(&scene->writer);
        vector_push(&launch->flows, work.ended_flow);
        scene->launches.flow_count++;
    }

    perfetto_annotate_number(&scene->writer, "correlation", event->link);
    if (begin > event->time)
        perfetto_annotate_number(&scene->writer, "moved_later_ns", begin - event->time);
    perfetto_draw_slice(scene, shown, work);
}

void perfetto_end_launches(struct perfetto_scene *scene)
{
    while (scene->launches.count > 0)
        draw_oldest(scene);
    map_deinit(&scene->launches.by_correlation);
    free(scene->launches.ring);
}

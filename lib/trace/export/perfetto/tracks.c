#include "lib/trace/export/perfetto/tracks.h"

#include <stdarg.h>

uint64_t perfetto_scope_track(struct perfetto_writer *writer, struct perfetto_scope *scope)
{
    if (scope->parent && !scope->parent->track)
        scope->parent->track = perfetto_next_id(writer);
    if (!scope->track)
        scope->track = perfetto_next_id(writer);
    return scope->track;
}

void perfetto_scope_deinit(struct perfetto_scope *scope)
{
    struct perfetto_row *row;

    map_for_each(&scope->rows, row) {
        vector_deinit(&row->lanes);
        free(row->name);
        free(row);
    }
    map_deinit(&scope->rows);
}

struct perfetto_row *perfetto_row(struct perfetto_scope *scope, enum perfetto_row_kind kind,
                                  uint64_t number, const char *format, ...)
{
    uint64_t key = number * ROW_KIND_COUNT + kind;
    struct perfetto_row *row = map_get(&scope->rows, key);
    char name[256];
    va_list arguments;

    if (row)
        return row;

    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);

    row = NEW(struct perfetto_row);
    *row = (struct perfetto_row){scope, kind, number, memory_copy_string(name)};
    vector_push(&row->lanes, (struct perfetto_lane){0});
    map_set(&scope->rows, key, row);
    return row;
}

size_t perfetto_row_take(struct perfetto_row *row, struct trace_interval interval)
{
    size_t lane = 0;

    while (lane < row->lanes.count && row->lanes.items[lane].busy_until > interval.begin)
        lane++;
    if (lane == PERFETTO_LANE_LIMIT)
        return PERFETTO_NO_LANE;
    if (lane == row->lanes.count)
        vector_push(&row->lanes, (struct perfetto_lane){0});

    row->lanes.items[lane].busy_until = interval.end;
    return lane;
}

uint64_t perfetto_row_track(struct perfetto_writer *writer, struct perfetto_row *row, size_t lane)
{
    if (row->lanes.items[lane].track)
        return row->lanes.items[lane].track;

    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Counter counter = PERFETTO__COUNTER__INIT;

    track.has_parent = true;
    track.parent = perfetto_scope_track(writer, row->scope);
    track.uuid = row->lanes.items[lane].track = perfetto_next_id(writer);
    track.counter = row->kind == ROW_COUNTER ? &counter : NULL;
    track.has_rank = row->kind <= ROW_QUEUED_WORK;
    track.rank = (int32_t)(row->number * ROW_KIND_COUNT + row->kind);
    perfetto_write_track(writer, &track, row->name);
    return track.uuid;
}

#include "lib/trace/file/event_codec.h"

#include "lib/base/hash/table.h"
#include "lib/trace/file/layout.h"

/* In the order of the file. An event has a place in those from DURATION on if it is not 0. */
enum column {
    COLUMN_SHAPES,
    COLUMN_SHAPE,
    COLUMN_TIME,
    COLUMN_DURATION,
    COLUMN_VALUE,
    COLUMN_LINK,
    COLUMN_TOTAL,
    COLUMN_DATA,
    COLUMN_COUNT,
};

struct shape {
    uint32_t pid;
    uint32_t tid;
    uint32_t detail;
    uint32_t columns;
    uint16_t cpu;
    uint16_t kind;
};

struct shape_list {
    VECTOR_FIELDS(struct shape);
};

static uint32_t bit_of(enum column column)
{
    return 1U << (column - COLUMN_DURATION);
}

static uint32_t put_optional(struct buffer *columns, enum column column, uint64_t number)
{
    if (number == 0)
        return 0;

    buffer_append_uleb(&columns[column], number);
    return bit_of(column);
}

static struct shape put_members(struct buffer *columns, const struct trace_event *event,
                                struct cursor data)
{
    struct shape shape = {event->pid, event->tid, event->detail, 0, event->cpu, event->kind};

    shape.columns |= put_optional(columns, COLUMN_DURATION, event->duration);
    shape.columns |= put_optional(columns, COLUMN_VALUE, event->value);
    shape.columns |= put_optional(columns, COLUMN_LINK, event->link);
    shape.columns |= put_optional(columns, COLUMN_TOTAL, event->total);
    shape.columns |= put_optional(columns, COLUMN_DATA, data.left);
    if (data.left > 0)
        buffer_append(&columns[COLUMN_DATA], data.next, data.left);
    return shape;
}

static void put_shape(struct buffer *output, const struct shape *shape)
{
    uint32_t members[] = {shape->kind, shape->columns, shape->cpu,
                          shape->pid,  shape->tid,     shape->detail};

    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        buffer_append_uleb(output, members[i]);
}

void trace_events_encode(const struct trace_chunk *chunk, uint64_t begin, struct buffer *output)
{
    struct buffer columns[COLUMN_COUNT] = {0};
    AUTO_TABLE TABLE(struct shape) shapes;
    uint64_t time = chunk->events.count ? MINIMUM(begin, chunk->events.items[0].time) : begin;

    table_init(&shapes);
    buffer_append_uleb(output, chunk->events.count);
    buffer_append_uleb(output, begin - time);

    vector_for_each(&chunk->events, event) {
        struct shape shape = put_members(columns, event, trace_chunk_data(chunk, event));
        size_t known = shapes.count;
        uint32_t index = table_intern(&shapes, &shape);

        if (index == known)
            put_shape(&columns[COLUMN_SHAPES], &shape);
        buffer_append_uleb(&columns[COLUMN_SHAPE], index == known ? 0 : index);
        buffer_append_uleb(&columns[COLUMN_TIME], event->time - time);
        time = event->time;
    }

    buffer_append_uleb(output, COLUMN_COUNT);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        buffer_append_uleb(output, columns[i].count);
        buffer_append(output, columns[i].items, columns[i].count);
        vector_deinit(&columns[i]);
    }
}

static struct shape take_shape(struct cursor *columns, struct shape_list *shapes)
{
    uint64_t index = trace_take_below(&columns[COLUMN_SHAPE], shapes->count + 1);
    struct cursor *input = &columns[COLUMN_SHAPES];
    struct shape shape;

    if (index > 0)
        return shapes->items[index - 1];

    shape.kind = (uint16_t)trace_take_below(input, UINT16_MAX + 1);
    shape.columns = trace_take_u32(input);
    shape.cpu = (uint16_t)trace_take_below(input, UINT16_MAX + 1);
    shape.pid = trace_take_u32(input);
    shape.tid = trace_take_u32(input);
    shape.detail = trace_take_u32(input);
    vector_push(shapes, shape);
    return shape;
}

static uint64_t take_optional(struct cursor *columns, enum column column, const struct shape *shape)
{
    return shape->columns & bit_of(column) ? cursor_uleb(&columns[column]) : 0;
}

static bool take_event(struct cursor *columns, struct shape shape, uint64_t time,
                       struct trace_chunk *chunk)
{
    uint64_t total = take_optional(columns, COLUMN_TOTAL, &shape);
    uint64_t size = take_optional(columns, COLUMN_DATA, &shape);
    struct cursor data = cursor_split(&columns[COLUMN_DATA], size);
    struct trace_event event = {
        .time = time,
        .duration = take_optional(columns, COLUMN_DURATION, &shape),
        .value = take_optional(columns, COLUMN_VALUE, &shape),
        .link = take_optional(columns, COLUMN_LINK, &shape),
        .pid = shape.pid,
        .tid = shape.tid,
        .total = (uint32_t)total,
        .detail = shape.detail,
        .cpu = shape.cpu,
        .kind = shape.kind,
    };

    return total <= UINT32_MAX && trace_chunk_add(chunk, event, data.next, data.left);
}

bool trace_events_decode(struct cursor *input, uint64_t begin, struct trace_chunk *chunk)
{
    AUTO_VECTOR struct shape_list shapes = {0};
    struct cursor columns[COLUMN_COUNT] = {0};
    uint64_t count = trace_take_below(input, TRACE_CHUNK_EVENT_LIMIT + 1);
    uint64_t time = begin - trace_take_below(input, begin + 1);
    uint64_t column_count = cursor_uleb(input);

    /* A later release may add columns. */
    for (size_t i = 0; i < column_count && !input->failed; i++) {
        struct cursor column = cursor_split(input, cursor_uleb(input));

        if (i < COLUMN_COUNT)
            columns[i] = column;
    }

    bool is_sound = !input->failed && count <= columns[COLUMN_TIME].left;
    for (size_t i = 0; i < count && is_sound; i++) {
        time += trace_take_below(&columns[COLUMN_TIME], TRACE_TIME_LIMIT - time);
        is_sound = take_event(columns, take_shape(columns, &shapes), time, chunk);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        is_sound &= !columns[i].failed && columns[i].left == 0;
    return is_sound;
}

#include "lib/trace/export/perfetto/writer.h"

#include "lib/base/text.h"
#include "lib/trace/file/layout.h"
#include "lib/trace/wording.h"

#define PACKET_TAG 0x0a
#define SEQUENCE 1
#define CLEARS_STATE 1
#define NEEDS_STATE 2

#define CLOCK_ID_REALTIME 1
#define CLOCK_ID_MONOTONIC 3
#define CLOCK_ID_BOOTTIME 6

#define TEXT_COUNT_LIMIT 32768
#define TEXT_BYTE_LIMIT (2U << 20)

/* A template such as "request {id}" makes a new name for each event, and would fill any table. */
#define EVENT_NAME_COUNT_LIMIT 4096

static Perfetto__Packet new_packet(void)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;

    packet.sequence = SEQUENCE;
    packet.sequence_flags = NEEDS_STATE;
    return packet;
}

/* With no sorter, it is written now. */
static void write_packet(struct perfetto_writer *writer, const Perfetto__Packet *packet,
                         struct trace_sorter *sorter, struct sorter_key key)
{
    struct buffer *packed = &writer->packed;
    size_t size = perfetto__packet__get_packed_size(packet);

    packed->count = 0;
    vector_push(packed, PACKET_TAG);
    buffer_append_uleb(packed, size);
    vector_reserve(packed, size);
    packed->count += perfetto__packet__pack(packet, (uint8_t *)packed->items + packed->count);

    if (sorter)
        memcpy(trace_sorter_add(sorter, key, packed->count), packed->items, packed->count);
    else
        trace_sink_write(writer->sink, packed->items, packed->count);
}

/* A time that names no clock is taken for BOOTTIME, so that is said to equal ours. */
static void write_clocks(struct perfetto_writer *writer, const struct trace_header *header)
{
    static const uint32_t ids[] = {CLOCK_ID_BOOTTIME, CLOCK_ID_MONOTONIC, CLOCK_ID_REALTIME};
    Perfetto__Packet packet = new_packet();
    Perfetto__Clocks snapshot = PERFETTO__CLOCKS__INIT;
    Perfetto__Clock clocks[ARRAY_SIZE(ids)];
    Perfetto__Clock *list[ARRAY_SIZE(ids)];

    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        perfetto__clock__init(&clocks[i]);
        clocks[i].id = ids[i];
        clocks[i].timestamp = ids[i] == CLOCK_ID_REALTIME ? header->unix_origin : header->origin;
        list[i] = &clocks[i];
    }
    snapshot.clocks = list;
    snapshot.n_clocks = ARRAY_SIZE(ids);
    snapshot.primary = CLOCK_ID_BOOTTIME;

    packet.clock_snapshot = &snapshot;
    packet.sequence_flags = CLEARS_STATE;
    packet.has_is_first = packet.is_first = true;
    write_packet(writer, &packet, NULL, (struct sorter_key){0});
}

void perfetto_writer_init(struct perfetto_writer *writer, struct trace_sink *sink,
                          const struct trace_header *header)
{
    *writer = (struct perfetto_writer){sink};
    for (size_t kind = 0; kind < PERFETTO_TEXT_KIND_COUNT; kind++)
        string_table_init(&writer->texts[kind].table);
    write_clocks(writer, header);
}

int perfetto_writer_finish(struct perfetto_writer *writer)
{
    int error = trace_sorter_drain(&writer->tracks, writer->sink);

    return error ? error : trace_sorter_drain(&writer->events, writer->sink);
}

void perfetto_writer_deinit(struct perfetto_writer *writer)
{
    for (size_t kind = 0; kind < PERFETTO_TEXT_KIND_COUNT; kind++)
        string_table_deinit(&writer->texts[kind].table);
    trace_sorter_deinit(&writer->tracks);
    trace_sorter_deinit(&writer->events);
    vector_deinit(&writer->packed);
}

void perfetto_write_interned(struct perfetto_writer *writer, Perfetto__Interned *interned)
{
    Perfetto__Packet packet = new_packet();

    packet.interned = interned;
    write_packet(writer, &packet, NULL, (struct sorter_key){0});
}

static void define_text(struct perfetto_writer *writer, enum perfetto_text_kind kind, uint64_t id,
                        const char *text)
{
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Text entry = PERFETTO__TEXT__INIT;
    Perfetto__Text *list = &entry;
    struct {
        size_t *count;
        Perfetto__Text ***list;
    } fields[] = {
        [PERFETTO_EVENT_NAME] = {&interned.n_event_names, &interned.event_names},
        [PERFETTO_ANNOTATION_NAME] = {&interned.n_annotation_names, &interned.annotation_names},
        [PERFETTO_FUNCTION_NAME] = {&interned.n_function_names, &interned.function_names},
        [PERFETTO_PATH_PART] = {&interned.n_path_parts, &interned.path_parts},
        [PERFETTO_SOURCE_PATH] = {&interned.n_source_paths, &interned.source_paths},
    };

    entry.id = id;
    entry.text = (char *)text;
    *fields[kind].count = 1;
    *fields[kind].list = &list;
    perfetto_write_interned(writer, &interned);
}

uint64_t perfetto_intern(struct perfetto_writer *writer, enum perfetto_text_kind kind,
                         const char *text)
{
    struct perfetto_texts *texts = &writer->texts[kind];
    size_t limit = kind == PERFETTO_EVENT_NAME ? EVENT_NAME_COUNT_LIMIT : TEXT_COUNT_LIMIT;

    if (texts->table.offsets.count > limit || texts->table.bytes.count > TEXT_BYTE_LIMIT) {
        texts->forgotten += texts->table.offsets.count - 1;
        string_table_deinit(&texts->table);
        string_table_init(&texts->table);
    }

    size_t known = texts->table.offsets.count;
    uint32_t index = string_table_intern(&texts->table, *text ? text : "[unknown]");
    if (index == known)
        define_text(writer, kind, texts->forgotten + index, string_table_get(&texts->table, index));
    return texts->forgotten + index;
}

static char *mend(const char *text)
{
    char *copy = memory_copy_string(text);

    text_make_utf8(copy);
    return copy;
}

void perfetto_write_track(struct perfetto_writer *writer, Perfetto__Track *track, const char *name)
{
    AUTO_FREE char *mended = *name ? mend(name) : NULL;
    Perfetto__Packet packet = new_packet();
    char **place = track->process  ? &track->process->name
                   : track->thread ? &track->thread->name
                                   : &track->name;

    *place = mended;
    packet.track = track;
    write_packet(writer, &packet, &writer->tracks, (struct sorter_key){0, track->uuid});
    *place = NULL;
}

void perfetto_annotate(struct perfetto_writer *writer, const struct trace_argument *argument)
{
    if (writer->annotation_count == PERFETTO_ANNOTATION_LIMIT)
        return;

    Perfetto__Annotation *annotation = &writer->annotations[writer->annotation_count++];
    perfetto__annotation__init(annotation);
    annotation->name = perfetto_intern(writer, PERFETTO_ANNOTATION_NAME, argument->name);
    annotation->has_signed_value = argument->type == TRACE_ARGUMENT_SIGNED;
    annotation->has_unsigned_value = argument->type == TRACE_ARGUMENT_UNSIGNED;
    annotation->has_pointer = argument->type == TRACE_ARGUMENT_POINTER;
    annotation->signed_value = (int64_t)argument->number;
    annotation->unsigned_value = annotation->pointer = argument->number;
    if (argument->type == TRACE_ARGUMENT_STRING || argument->type == TRACE_ARGUMENT_UNREADABLE)
        annotation->text =
            mend(argument->type == TRACE_ARGUMENT_STRING ? argument->text : TRACE_UNREADABLE_TEXT);
}

void perfetto_annotate_text(struct perfetto_writer *writer, const char *name, const char *text)
{
    perfetto_annotate(writer, &(struct trace_argument){TRACE_ARGUMENT_STRING, name, .text = text});
}

void perfetto_annotate_number(struct perfetto_writer *writer, const char *name, uint64_t number)
{
    perfetto_annotate(writer, &(struct trace_argument){TRACE_ARGUMENT_UNSIGNED, name, number});
}

static void write_timed(struct perfetto_writer *writer, Perfetto__Packet *packet,
                        struct sorter_key key)
{
    packet->has_timestamp = true;
    packet->timestamp = key.time;
    write_packet(writer, packet, &writer->events, key);
    writer->event_count++;
}

void perfetto_write_event(struct perfetto_writer *writer, enum perfetto_event_type type,
                          struct sorter_key key, struct perfetto_event event)
{
    Perfetto__Annotation *annotations[PERFETTO_ANNOTATION_LIMIT];
    Perfetto__Event message = PERFETTO__EVENT__INIT;
    Perfetto__Packet packet = new_packet();

    for (size_t i = 0; i < writer->annotation_count; i++)
        annotations[i] = &writer->annotations[i];
    message.annotations = annotations;
    message.n_annotations = writer->annotation_count;

    message.type = type;
    message.track = event.track;
    message.has_name = event.name != NULL;
    message.name = event.name ? perfetto_intern(writer, PERFETTO_EVENT_NAME, event.name) : 0;
    message.has_callstack = event.callstack != 0;
    message.callstack = event.callstack;
    message.has_counter_value = type == PERFETTO_COUNTER;
    message.counter_value = event.counter_value;
    message.flows = event.flows;
    message.n_flows = event.flow_count;
    message.ended_flows = &event.ended_flow;
    message.n_ended_flows = event.ended_flow != 0;

    packet.event = &message;
    write_timed(writer, &packet, key);
    while (writer->annotation_count > 0)
        free(writer->annotations[--writer->annotation_count].text);
}

void perfetto_write_sample(struct perfetto_writer *writer, uint64_t time, Perfetto__Sample *sample)
{
    Perfetto__Packet packet = new_packet();

    packet.sample = sample;
    write_timed(writer, &packet, (struct sorter_key){time, perfetto_next_id(writer)});
}

/*
 * Writes Perfetto packets, all on one sequence and one clock. Callers may supply them in any order.
 * The file always has the clocks first, then the interned data, then the tracks, and then the
 * events in time order.
 */
#pragma once

#include "lib/base/hash/string_table.h"
#include "lib/trace/arguments.h"
#include "lib/trace/export/perfetto/perfetto.pb-c.h"
#include "lib/trace/export/sorter.h"
#include "lib/trace/header.h"

#define PERFETTO_ANNOTATION_LIMIT 128

enum perfetto_event_type {
    PERFETTO_BEGIN = 1,
    PERFETTO_END = 2,
    PERFETTO_INSTANT = 3,
    PERFETTO_COUNTER = 4,
};

enum perfetto_text_kind {
    PERFETTO_EVENT_NAME,
    PERFETTO_ANNOTATION_NAME,
    PERFETTO_FUNCTION_NAME,
    PERFETTO_PATH_PART,
    PERFETTO_SOURCE_PATH,
    PERFETTO_TEXT_KIND_COUNT,
};

/* A full table is forgotten, and its texts get new ids. Old ids stay valid for waiting events. */
struct perfetto_texts {
    struct string_table table;
    uint64_t forgotten;
};

struct perfetto_writer {
    struct trace_sink *sink;
    struct trace_sorter tracks;
    struct trace_sorter events;
    struct perfetto_texts texts[PERFETTO_TEXT_KIND_COUNT];
    struct buffer packed;
    uint64_t last_id;
    uint64_t event_count;

    /* For the next event. Their texts are owned. */
    Perfetto__Annotation annotations[PERFETTO_ANNOTATION_LIMIT];
    size_t annotation_count;
};

struct perfetto_event {
    uint64_t track;
    const char *name;
    uint64_t callstack;
    double counter_value;
    /* The arrows that leave it, and one that arrives, or 0. */
    uint64_t *flows;
    size_t flow_count;
    uint64_t ended_flow;
};

void perfetto_writer_init(struct perfetto_writer *writer, struct trace_sink *sink,
                          const struct trace_header *header);
int perfetto_writer_finish(struct perfetto_writer *writer);
void perfetto_writer_deinit(struct perfetto_writer *writer);

/* For a track, a flow, or the order of an event among those of one time. Each is above the last. */
static inline uint64_t perfetto_next_id(struct perfetto_writer *writer)
{
    return ++writer->last_id;
}

uint64_t perfetto_intern(struct perfetto_writer *writer, enum perfetto_text_kind kind,
                         const char *text);
void perfetto_write_interned(struct perfetto_writer *writer, Perfetto__Interned *interned);

/*
 * Write each track once, at any time. A parent's id must be below its child's. Invalid names are
 * fixed.
 */
void perfetto_write_track(struct perfetto_writer *writer, Perfetto__Track *track, const char *name);

/* These go on the next event. */
void perfetto_annotate(struct perfetto_writer *writer, const struct trace_argument *argument);
void perfetto_annotate_text(struct perfetto_writer *writer, const char *name, const char *text);
void perfetto_annotate_number(struct perfetto_writer *writer, const char *name, uint64_t number);

void perfetto_write_event(struct perfetto_writer *writer, enum perfetto_event_type type,
                          struct sorter_key key, struct perfetto_event event);
void perfetto_write_sample(struct perfetto_writer *writer, uint64_t time, Perfetto__Sample *sample);

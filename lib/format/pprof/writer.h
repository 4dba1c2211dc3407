/*
 * Assigns pprof ids to the strings, locations, functions and mappings that a profile's samples
 * refer to, and then writes those tables.
 *
 * Protobuf messages of one type merge when they are concatenated. So each entry is encoded as a
 * separate profile message, and the whole message is never held in memory.
 */
#pragma once

#include "lib/format/encoding/gzip.h"
#include "lib/format/pprof/pprof.pb-c.h"
#include "lib/profile/profile.h"

struct pprof_function {
    uint32_t name;
    uint32_t system_name;
    uint32_t file;
    uint32_t start_line;
};

struct pprof_mapping {
    uint32_t module;
    bool has_lines;
    bool has_inlines;
};

struct pprof_writer {
    ProtobufCBuffer sink;
    struct buffer *output;
    bool compresses;
    struct gzip_writer gzip;
    const struct profile *profile;

    /* What has been referred to so far, by pprof id. */
    struct string_table strings;
    VECTOR(uint32_t) locations;
    TABLE(struct pprof_function) functions;
    TABLE(struct pprof_mapping) mappings;
    /* By the profile's index, the id, or 0. */
    uint32_t *string_ids;
    uint32_t *location_ids;

    /* Unless NULL, by frame, what to write in place of its address. The caller may set it. */
    const uint64_t *addresses;

    /* Room for the entry that is being written. */
    struct buffer packed;
};

#define PPROF_EMIT(writer, field, entry) \
    do { \
        Pprof__Profile part = PPROF__PROFILE__INIT; \
        __auto_type entry_pointer = (entry); \
        part.n_##field = 1; \
        part.field = &entry_pointer; \
        pprof__profile__pack_to_buffer(&part, &(writer)->sink); \
    } while (0)

void pprof_writer_init(struct pprof_writer *writer, const struct profile *profile, bool compresses,
                       struct buffer *output);

/* Writes what is in `packed`, and empties that. */
void pprof_emit_packed(struct pprof_writer *writer);

/* Writes the tables, and frees the writer's memory. */
void pprof_writer_finish(struct pprof_writer *writer);

uint32_t pprof_text_id(struct pprof_writer *writer, const char *text);
uint32_t pprof_mapping_id(struct pprof_writer *writer, uint32_t module);

static inline uint32_t pprof_string_id(struct pprof_writer *writer, uint32_t string)
{
    if (string && !writer->string_ids[string])
        writer->string_ids[string] = pprof_text_id(writer, profile_string(writer->profile, string));
    return writer->string_ids[string];
}

static inline uint32_t pprof_location_id(struct pprof_writer *writer, uint32_t frame)
{
    if (!writer->location_ids[frame]) {
        writer->location_ids[frame] = (uint32_t)writer->locations.count;
        vector_push(&writer->locations, frame);
    }
    return writer->location_ids[frame];
}

/* Indexes the tables of a pprof message, which may come in any order. It borrows the bytes. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/hash/map.h"
#include "lib/format/encoding/protobuf.h"
#include "lib/format/pprof/fields.h"

#define PPROF_DAMAGED "it is cut short or damaged, or is neither pprof nor folded text"

struct pprof_entry {
    const uint8_t *bytes;
    uint32_t size;
    uint64_t id;
};

struct pprof_table {
    VECTOR(struct pprof_entry) entries;
    /* Only those whose id is not their place in the table. */
    struct map by_id;
};

struct pprof_message {
    struct cursor bytes;
    struct pprof_table sample_types;
    struct pprof_table mappings;
    struct pprof_table locations;
    struct pprof_table functions;
    struct pprof_table strings;
    struct pprof_table incidents;
    struct pprof_table gaps;
    struct cursor period_type;
    uint64_t period;
    uint64_t time;
    uint64_t duration;
    uint64_t default_sample_type;
    bool is_whole_run;

    /* The first thing found wrong, here or by whoever reads further. */
    const char *problem;
    struct buffer text;
};

#define AUTO_PPROF_MESSAGE CLEANUP(pprof_message_deinit)

void pprof_message_init(struct pprof_message *message, struct cursor bytes);
void pprof_message_deinit(struct pprof_message *message);

/* Notes the problem unless `holds`, and returns whether all is still well. */
static inline bool pprof_message_expect(struct pprof_message *message, bool holds,
                                        const char *problem)
{
    if (!holds && !message->problem)
        message->problem = problem;
    return !message->problem;
}

/* Valid until the next call. */
const char *pprof_message_text(struct pprof_message *message, uint64_t index);

/* Fills `values` by field number. */
void pprof_message_values(struct pprof_message *message, struct cursor bytes, uint64_t *values,
                          size_t count);

static inline struct cursor pprof_entry_bytes(const struct pprof_entry *entry)
{
    return cursor_over(entry->bytes, entry->size);
}

static inline const struct pprof_entry *pprof_table_find(const struct pprof_table *table,
                                                         uint64_t id)
{
    if (id - 1 < table->entries.count && table->entries.items[id - 1].id == id)
        return &table->entries.items[id - 1];
    return map_get(&table->by_id, id);
}

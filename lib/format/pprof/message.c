#include "lib/format/pprof/message.h"

#include "lib/base/hash/string_table.h"
#include "lib/format/common/limits.h"

enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_MAPPING = 3,
    FIELD_TIME = 9,
    FIELD_DURATION = 10,
    FIELD_PERIOD_TYPE = 11,
    FIELD_PERIOD = 12,
    FIELD_DEFAULT_SAMPLE_TYPE = 14,
    FIELD_INCIDENT = PPROF_OWN_FIELD,
    FIELD_GAP,
    FIELD_IS_WHOLE_RUN,
};

static struct pprof_table *table_for(struct pprof_message *message, uint64_t field)
{
    switch (field) {
    case FIELD_SAMPLE_TYPE:
        return &message->sample_types;
    case FIELD_MAPPING:
        return &message->mappings;
    case PPROF_LOCATION_FIELD:
        return &message->locations;
    case PPROF_FUNCTION_FIELD:
        return &message->functions;
    case PPROF_STRING_FIELD:
        return &message->strings;
    case FIELD_INCIDENT:
        return &message->incidents;
    case FIELD_GAP:
        return &message->gaps;
    default:
        return NULL;
    }
}

static void note_header_field(struct pprof_message *message, const struct protobuf_field *field)
{
    if (field->number == FIELD_TIME) {
        pprof_message_expect(
            message, message->time == 0,
            "it is several profiles joined together; give each as a separate file");
        message->time = field->value;
    } else if (field->number == FIELD_DURATION) {
        message->duration = field->value;
    } else if (field->number == FIELD_PERIOD_TYPE) {
        message->period_type = field->bytes;
    } else if (field->number == FIELD_PERIOD) {
        message->period = field->value;
    } else if (field->number == FIELD_DEFAULT_SAMPLE_TYPE) {
        message->default_sample_type = field->value;
    } else if (field->number == FIELD_IS_WHOLE_RUN) {
        message->is_whole_run = field->value;
    }
}

static void index_ids(struct pprof_message *message, struct pprof_table *table)
{
    for (size_t i = 0; i < table->entries.count; i++) {
        struct pprof_entry *entry = &table->entries.items[i];
        uint64_t values[2];

        pprof_message_values(message, pprof_entry_bytes(entry), values, ARRAY_SIZE(values));
        pprof_message_expect(message, !values[1] || !pprof_table_find(table, values[1]),
                             "two of its entries have the same id");
        entry->id = values[1];
        if (entry->id != i + 1)
            map_set(&table->by_id, entry->id, entry);
    }
}

void pprof_message_init(struct pprof_message *message, struct cursor bytes)
{
    struct protobuf_field field;
    size_t entries = 0;

    *message = (struct pprof_message){.bytes = bytes};
    while (!message->problem && protobuf_next(&bytes, &field)) {
        struct pprof_table *table = table_for(message, field.number);

        if (!table) {
            note_header_field(message, &field);
            continue;
        }

        pprof_message_expect(message, field.wire == PROTOBUF_BYTES, PPROF_DAMAGED);
        pprof_message_expect(message, ++entries <= INPUT_ENTRY_LIMIT, INPUT_TOO_VARIED);
        vector_push(&table->entries,
                    (struct pprof_entry){field.bytes.next, (uint32_t)field.bytes.left});
    }

    bool has_strings =
        message->strings.entries.count > 0 && message->strings.entries.items[0].size == 0;
    if (!pprof_message_expect(message, !bytes.failed && has_strings, PPROF_DAMAGED))
        return;

    pprof_message_expect(message, message->sample_types.entries.count <= INPUT_FIELD_LIMIT,
                         INPUT_TOO_WIDE);
    index_ids(message, &message->mappings);
    index_ids(message, &message->locations);
    index_ids(message, &message->functions);
}

void pprof_message_deinit(struct pprof_message *message)
{
    struct pprof_table *tables[] = {&message->sample_types, &message->mappings, &message->locations,
                                    &message->functions,    &message->strings,  &message->incidents,
                                    &message->gaps};

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        vector_deinit(&tables[i]->entries);
        map_deinit(&tables[i]->by_id);
    }
    vector_deinit(&message->text);
}

const char *pprof_message_text(struct pprof_message *message, uint64_t index)
{
    if (!pprof_message_expect(message, index < message->strings.entries.count, PPROF_DAMAGED))
        return "";

    const struct pprof_entry *entry = &message->strings.entries.items[index];
    message->text.count = 0;
    buffer_append(&message->text, entry->bytes, MINIMUM(entry->size, (uint32_t)STRING_LIMIT));
    return buffer_text(&message->text);
}

void pprof_message_values(struct pprof_message *message, struct cursor bytes, uint64_t *values,
                          size_t count)
{
    pprof_message_expect(message, protobuf_read_values(bytes, values, count), PPROF_DAMAGED);
}

#include "lib/format/pprof/reader.h"

#include "lib/base/text.h"
#include "lib/format/common/amount.h"
#include "lib/format/pprof/samples.h"
#include "lib/profile/builder.h"
#include "lib/profile/memory.h"

enum {
    TYPE_NAME = 1,
    TYPE_UNIT,
    TYPE_OWN_NAME = PPROF_OWN_FIELD,
    TYPE_OWN_PERIOD,
    TYPE_OWN_LEVEL_TIME
};
enum {
    INCIDENT_REASON = 1,
    INCIDENT_COUNT,
    INCIDENT_FIELDS
};

enum {
    GAP_BEGIN = 1,
    GAP_END,
    GAP_FIELDS
};

#define NAME_SIZE 128

struct value_type {
    char name[NAME_SIZE];
    char unit[NAME_SIZE];
    /* Only in a column of values that we wrote: the stream's own spelling, and its period. */
    char stream[NAME_SIZE];
    uint64_t period;
    uint64_t level_time;
};

static struct value_type read_value_type(struct pprof_message *message, struct cursor bytes)
{
    struct value_type type = {0};
    struct protobuf_field field;

    while (protobuf_next(&bytes, &field)) {
        char *text = field.number == TYPE_NAME       ? type.name
                     : field.number == TYPE_UNIT     ? type.unit
                     : field.number == TYPE_OWN_NAME ? type.stream
                                                     : NULL;

        if (text)
            snprintf(text, NAME_SIZE, "%s", pprof_message_text(message, field.value));
        else if (field.number == TYPE_OWN_PERIOD)
            type.period = field.value;
        else if (field.number == TYPE_OWN_LEVEL_TIME)
            type.level_time = field.value;
    }
    pprof_message_expect(message, !bytes.failed, PPROF_DAMAGED);
    return type;
}

static struct value_type column_type(struct pprof_message *message, size_t column)
{
    return read_value_type(message,
                           pprof_entry_bytes(&message->sample_types.entries.items[column]));
}

/* A column of memory also answers to the name of its type. */
static const char *type_of_column(const struct value_type *type)
{
    const struct memory_columns *memory = memory_columns_by_name(type->name);

    if (*type->stream)
        return type->stream;
    return memory && strcmp(type->name, memory->space) == 0 ? memory->type : type->name;
}

static size_t find_column(struct pprof_message *message, const char *name)
{
    for (size_t i = 0; *name && i < message->sample_types.entries.count; i++) {
        struct value_type type = column_type(message, i);

        if (profile_type_equals(type.name, name) ||
            profile_type_equals(type_of_column(&type), name))
            return i;
    }
    return PPROF_NO_COLUMN;
}

static size_t choose_column(struct pprof_message *message, const char *name)
{
    if (name)
        return find_column(message, name);

    AUTO_FREE char *usual =
        memory_copy_string(pprof_message_text(message, message->default_sample_type));
    return MINIMUM(find_column(message, usual), message->sample_types.entries.count - 1);
}

static bool counts_samples(const struct value_type *type)
{
    return text_ends_with(type->name, "samples") && strcmp(type->unit, PROFILE_UNIT_COUNT) == 0;
}

/* Go's `alloc` counts from the start of the process, and so must not be added over time either. */
static uint64_t find_level_time(const struct pprof_message *message, const struct value_type *type)
{
    const struct memory_columns *memory = memory_columns_by_name(type->name);

    if (*type->stream || type->level_time || !memory)
        return type->level_time;
    if (strcmp(memory->type, PROFILE_TYPE_ALLOC) == 0 && message->duration > 0)
        return 0;
    if (message->time == 0 || message->time > INT64_MAX || message->duration > INT64_MAX)
        return PROFILE_UNDATED;
    return message->time + message->duration;
}

static struct pprof_column describe_column(struct pprof_message *message, size_t index,
                                           struct input *input, struct profile *profile)
{
    struct value_type type = column_type(message, index);
    struct value_type before = column_type(message, index > 0 ? index - 1 : 0);
    struct value_type period_type = read_value_type(message, message->period_type);
    struct amount_unit unit = amount_find_unit(type.unit);
    struct amount_unit period_unit = amount_find_unit(period_type.unit);
    uint64_t period = 0;

    if (__builtin_mul_overflow(message->period, period_unit.scale, &period) || period > INT64_MAX)
        period = 0;

    const char *name = type_of_column(&type);
    const struct memory_columns *memory = memory_columns_by_name(type.name);
    struct pprof_column column = {index, PPROF_NO_COLUMN, unit.scale};
    if (counts_samples(&type) || counts_samples(&before))
        column.count = counts_samples(&type) ? index : index - 1;
    if (memory && column.count == PPROF_NO_COLUMN)
        column.count = find_column(message, memory->objects);

    if (input->prefers_time && counts_samples(&type) && period &&
        amount_is_time(period_unit.name)) {
        name = period_type.name;
        unit = period_unit;
        column.scale = period;
    }

    input->unit_scale = unit.scale;
    if (strcmp(unit.name, period_unit.name) != 0)
        period = 0;
    column.stream =
        profile_add_stream_at(profile, *name ? name : "samples", unit.name,
                              *type.stream ? type.period : period, find_level_time(message, &type));
    return column;
}

static void add_incidents(struct pprof_message *message, struct profile *profile)
{
    vector_for_each(&message->incidents.entries, entry) {
        uint64_t fields[INCIDENT_FIELDS];

        pprof_message_values(message, pprof_entry_bytes(entry), fields, INCIDENT_FIELDS);
        enum loss_reason reason =
            loss_from_marker(pprof_message_text(message, fields[INCIDENT_REASON]));
        if (reason)
            profile->incidents[reason] += fields[INCIDENT_COUNT];
    }
}

static void add_message(struct pprof_message *message, struct pprof_selection *selection,
                        struct profile *profile)
{
    pprof_add_samples(message, selection, profile);
    add_incidents(message, profile);
    if (message->time <= INT64_MAX && message->duration <= INT64_MAX)
        profile_cover(profile, message->time, message->time + message->duration);
    vector_deinit(&selection->columns);
}

static void note_what_is_missing(struct pprof_message *message, struct input *input)
{
    input->counts_losses = *column_type(message, message->sample_types.entries.count - 1).stream;

    vector_for_each(&message->gaps.entries, entry) {
        uint64_t fields[GAP_FIELDS];

        pprof_message_values(message, pprof_entry_bytes(entry), fields, GAP_FIELDS);
        vector_push(&input->gaps, (struct time_range){fields[GAP_BEGIN], fields[GAP_END]});
    }
}

static bool refuse_column(struct pprof_message *message, struct input *input)
{
    input_refuse(input, "it has no column '%s'; its columns are", input->column);
    for (size_t i = 0; i < message->sample_types.entries.count; i++)
        buffer_format(&input->problem, "%s %s", i ? "," : "", column_type(message, i).name);
    return false;
}

bool pprof_read(struct cursor bytes, struct input *input, struct profile *profile)
{
    AUTO_PPROF_MESSAGE struct pprof_message message;
    struct pprof_selection selection = {0};

    pprof_message_init(&message, bytes);
    if (!pprof_message_expect(&message, message.sample_types.entries.count > 0, PPROF_DAMAGED))
        return input_refuse(input, "%s", message.problem);

    size_t column = choose_column(&message, input->column);
    if (column == PPROF_NO_COLUMN)
        return message.problem ? input_refuse(input, "%s", message.problem)
                               : refuse_column(&message, input);

    note_what_is_missing(&message, input);
    input->is_whole_run = message.is_whole_run;
    vector_push(&selection.columns, describe_column(&message, column, input, profile));
    add_message(&message, &selection, profile);
    return !message.problem || input_refuse(input, "%s", message.problem);
}

const char pprof_lacks_types[] = "it has none of the types";

static bool has_any_type(struct pprof_message *message, const struct profile_types *wanted)
{
    struct profile_types present = {0};

    for (size_t i = 1; i < message->sample_types.entries.count; i += 2)
        profile_types_add(&present, column_type(message, i).stream);
    if (profile_types_has(&present, PROFILE_TYPE_CPU) &&
        profile_types_has(&present, PROFILE_TYPE_OFFCPU) &&
        profile_types_has(wanted, PROFILE_TYPE_WALL))
        return true;

    for (size_t i = 0; i < present.count; i++) {
        if (profile_types_has(wanted, present.names[i]))
            return true;
    }
    return false;
}

const char *pprof_read_whole(struct cursor bytes, const struct pprof_wanted *wanted,
                             struct profile *profile)
{
    AUTO_PPROF_MESSAGE struct pprof_message message;
    struct pprof_selection selection = {.filter = wanted->filter, .loses_excess = true};

    pprof_message_init(&message, bytes);
    if (wanted->types && !has_any_type(&message, wanted->types) && !message.problem)
        return pprof_lacks_types;

    for (size_t i = 1; !message.problem && i < message.sample_types.entries.count; i += 2) {
        struct value_type type = column_type(&message, i);

        if (!pprof_message_expect(&message, *type.stream, "smolder did not write it") ||
            (wanted->types && !profile_types_need(wanted->types, type.stream)))
            continue;

        uint32_t stream =
            profile_add_stream_at(profile, type.stream, type.unit, type.period, type.level_time);
        if (stream)
            vector_push(&selection.columns, (struct pprof_column){i, i - 1, 1, stream});
    }

    add_message(&message, &selection, profile);
    return message.problem;
}

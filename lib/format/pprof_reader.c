#include "lib/format/pprof_reader.h"

#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/format/format.h"
#include "lib/format/gzip.h"
#include "lib/format/pprof.pb-c.h"
#include "lib/profile/builder.h"

#define DAMAGED "it is damaged, or is not pprof"

struct reader {
    const Pprof__Profile *message;
    struct profile *profile;
    /* By id. */
    struct map mappings;
    struct map functions;
    struct map locations;
    /* Nanoseconds for each unit of the chosen column. */
    uint64_t scale;
    size_t column;
    uint32_t stream;
    bool is_damaged;
};

/* What a location became. */
struct location {
    uint32_t frame;
    enum loss_reason loss;
};

static const char *text_at(struct reader *reader, int64_t index)
{
    reader->is_damaged |= (uint64_t)index >= reader->message->n_string_table;
    return reader->is_damaged ? "" : reader->message->string_table[index];
}

static uint32_t string_at(struct reader *reader, int64_t index)
{
    return profile_add_string(reader->profile, text_at(reader, index));
}

static uint64_t nanoseconds_in(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    uint64_t scale = 1;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++, scale *= 1000) {
        if (strcmp(unit, units[i]) == 0)
            return scale;
    }
    return 0;
}

static void choose_column(struct reader *reader)
{
    const Pprof__Profile *message = reader->message;

    reader->column = message->n_sample_type - 1;
    for (size_t i = 0; message->default_sample_type && i < message->n_sample_type; i++) {
        if (message->sample_type[i]->type == message->default_sample_type)
            reader->column = i;
    }

    const Pprof__ValueType *type = message->sample_type[reader->column];
    uint64_t period_scale =
        message->period_type ? nanoseconds_in(text_at(reader, message->period_type->unit)) : 0;
    reader->scale = nanoseconds_in(text_at(reader, type->unit));
    reader->stream = profile_add_stream(reader->profile, text_at(reader, type->type), "nanoseconds",
                                        (uint64_t)message->period * period_scale);
}

/* Our own files tell the kinds apart by their mapping. */
static enum frame_kind kind_of(const char *module, const char *name)
{
    if (strcmp(module, PROFILE_PYTHON_MODULE) == 0)
        return FRAME_PYTHON;
    if (text_starts_with(module, PROFILE_KERNEL_MODULE) || strcmp(name, "[kernel]") == 0)
        return FRAME_KERNEL;
    if (strcmp(module, PROFILE_JIT_MODULE) == 0 || strcmp(name, "[anonymous code]") == 0)
        return FRAME_JIT;
    return strcmp(module, PPROF_MARKER_MODULE) == 0 ? FRAME_MARKER : FRAME_NATIVE;
}

static uint32_t convert_lines(struct reader *reader, const Pprof__Location *location)
{
    uint32_t innermost = 0;

    for (size_t i = location->n_line; i-- > 0;) {
        const Pprof__Function *function =
            map_get(&reader->functions, location->line[i]->function_id);
        if (!function || (!function->name && !function->system_name))
            continue;

        struct profile_symbol symbol = {
            .caller = innermost,
            .name = string_at(reader, function->name ? function->name : function->system_name),
            .system_name = string_at(reader, function->system_name),
            .file = string_at(reader, function->filename),
            .line = (uint32_t)location->line[i]->line,
            .start_line = (uint32_t)function->start_line,
        };
        innermost = profile_add_symbol(reader->profile, symbol);
    }
    return innermost;
}

static struct location convert_location(struct reader *reader, const Pprof__Location *location)
{
    struct profile *profile = reader->profile;
    const Pprof__Mapping *mapping = map_get(&reader->mappings, location->mapping_id);
    const char *path = mapping ? text_at(reader, mapping->filename) : "";
    struct profile_frame frame = {.symbol = convert_lines(reader, location)};

    if (mapping)
        frame.address = location->address - mapping->memory_start + mapping->file_offset;
    if (mapping && strcmp(path, PPROF_MARKER_MODULE) != 0)
        frame.module = profile_add_module(
            profile, (struct profile_module){profile_add_string(profile, path),
                                             string_at(reader, mapping->build_id)});
    if (!frame.symbol)
        frame.symbol =
            profile_add_offset_symbol(profile, path, mapping ? frame.address : location->address);

    const char *name = profile_string(profile, profile->symbols.items[frame.symbol].name);
    frame.kind = kind_of(path, name);
    enum loss_reason loss = frame.kind == FRAME_MARKER ? loss_from_marker(name) : LOSS_NONE;
    return (struct location){profile_add_frame(profile, frame), loss};
}

static uint32_t convert_labels(struct reader *reader, const Pprof__Sample *sample)
{
    uint32_t labels = 0;

    for (size_t i = sample->n_label; i-- > 0;) {
        const Pprof__Label *label = sample->label[i];
        const char *key = text_at(reader, label->key);
        char number[24];

        snprintf(number, sizeof(number), "%lld", (long long)label->num);
        if (!label->str && label->num >= 0 && label->num <= UINT32_MAX)
            labels = profile_add_number_label(reader->profile, labels, key, (uint32_t)label->num);
        else
            labels = profile_add_label(reader->profile, labels, key,
                                       label->str ? text_at(reader, label->str) : number);
    }
    return labels;
}

static const char *add_sample(struct reader *reader, const Pprof__Sample *sample)
{
    const Pprof__Profile *message = reader->message;
    struct profile_total total = {reader->stream, .count = 1};

    if (sample->n_value != message->n_sample_type)
        return DAMAGED;
    if (sample->value[reader->column] < 0 ||
        __builtin_mul_overflow(sample->value[reader->column], reader->scale, &total.value))
        return "it has a negative or enormous value, as a difference of two profiles does";
    if (reader->column > 0 && sample->value[0] >= 0 &&
        strcmp(text_at(reader, message->sample_type[0]->unit), "count") == 0)
        total.count = (uint64_t)sample->value[0];

    for (size_t i = sample->n_location_id; i-- > 0 && !profile_is_full(reader->profile);) {
        const struct location *location = map_get(&reader->locations, sample->location_id[i]);
        if (!location)
            return DAMAGED;

        total.loss = total.stack ? total.loss : location->loss;
        total.stack = profile_add_stack(reader->profile, total.stack, location->frame);
    }
    if (profile_is_full(reader->profile))
        return "it has more than 4 million stack entries, which is the limit";

    if (!total.stack)
        total.stack =
            profile_add_stack(reader->profile, 0,
                              profile_add_named_frame(reader->profile, FRAME_MARKER, "[no stack]"));
    total.labels = convert_labels(reader, sample);
    profile_add_total(reader->profile, total);
    return NULL;
}

static const char *add_message(struct reader *reader)
{
    const Pprof__Profile *message = reader->message;
    AUTO_FREE struct location *locations = NEW_ARRAY(struct location, message->n_location);
    const char *problem = NULL;

    choose_column(reader);
    if (reader->scale == 0)
        return reader->is_damaged ? DAMAGED
                                  : "its values are not times, and only those can be read";

    for (size_t i = 0; i < message->n_mapping; i++)
        map_set(&reader->mappings, message->mapping[i]->id, message->mapping[i]);
    for (size_t i = 0; i < message->n_function; i++)
        map_set(&reader->functions, message->function[i]->id, message->function[i]);
    for (size_t i = 0; i < message->n_location; i++) {
        locations[i] = convert_location(reader, message->location[i]);
        map_set(&reader->locations, message->location[i]->id, &locations[i]);
    }

    for (size_t i = 0; !problem && i < message->n_sample; i++)
        problem = add_sample(reader, message->sample[i]);
    profile_cover(reader->profile, (uint64_t)message->time_nanos,
                  (uint64_t)message->time_nanos + (uint64_t)message->duration_nanos);
    return !problem && reader->is_damaged ? DAMAGED : problem;
}

const char *pprof_read(struct cursor bytes, struct profile *profile)
{
    AUTO_BUFFER struct buffer inflated = {0};

    if (gzip_is_compressed(bytes)) {
        int error = gzip_inflate(bytes, PPROF_SIZE_LIMIT, &inflated);
        if (error)
            return error == -EFBIG ? "it inflates past 256 MiB, which is the limit"
                                   : "its gzip is cut short or damaged";
        bytes = cursor_over(inflated.items, inflated.count);
    }

    Pprof__Profile *message = pprof__profile__unpack(NULL, bytes.left, bytes.next);
    struct reader reader = {message, profile};
    const char *problem = message && message->n_sample_type > 0 ? add_message(&reader) : DAMAGED;

    map_deinit(&reader.mappings);
    map_deinit(&reader.functions);
    map_deinit(&reader.locations);
    pprof__profile__free_unpacked(message, NULL);
    return problem;
}

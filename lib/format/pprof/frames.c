#include "lib/format/pprof/frames.h"

#include "lib/base/text.h"
#include "lib/format/common/limits.h"
#include "lib/profile/builder.h"
#include "lib/profile/runtimes.h"

enum {
    MAPPING_START = 2,
    MAPPING_OFFSET = 4,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_FIELDS
};

/* Stored files hold these numbers, so none may change. */
static const uint32_t kind_codes[FRAME_KIND_COUNT] = {
    [FRAME_NATIVE] = 1,  [FRAME_KERNEL] = 2, [FRAME_JIT] = 3,
    [FRAME_MANAGED] = 4, [FRAME_MARKER] = 5, [FRAME_GPU] = 6,
};

struct location_fields {
    uint64_t mapping;
    uint64_t address;
    uint64_t kind_code;
    VECTOR(struct cursor) lines;
};

uint32_t pprof_kind_code(enum frame_kind kind)
{
    return kind_codes[kind];
}

void pprof_frames_init(struct pprof_frames *frames, struct pprof_message *message,
                       struct profile *profile)
{
    *frames = (struct pprof_frames){
        .message = message,
        .profile = profile,
        .strings = NEW_ARRAY(uint32_t, message->strings.entries.count),
        .locations = NEW_ARRAY(struct pprof_location, message->locations.entries.count),
    };
}

void pprof_frames_deinit(struct pprof_frames *frames)
{
    free(frames->strings);
    free(frames->locations);
}

uint32_t pprof_frames_string(struct pprof_frames *frames, uint64_t index)
{
    struct pprof_message *message = frames->message;

    if (!pprof_message_expect(message, index < message->strings.entries.count, PPROF_DAMAGED))
        return 0;
    if (index && !frames->strings[index])
        frames->strings[index] =
            profile_add_string(frames->profile, pprof_message_text(message, index));
    return frames->strings[index];
}

static enum frame_kind kind_of(uint64_t code, const char *module, const char *name)
{
    for (enum frame_kind kind = 0; code && kind < FRAME_KIND_COUNT; kind++) {
        if (kind_codes[kind] == code)
            return kind;
    }

    /* Another writer's file, or one of ours that another tool has saved again. */
    if (runtime_terms_by_module(module))
        return FRAME_MANAGED;
    if (strcmp(module, PROFILE_GPU_MODULE) == 0)
        return FRAME_GPU;
    if (text_starts_with(module, PROFILE_KERNEL_MODULE) || strcmp(name, NAME_UNKNOWN_KERNEL) == 0)
        return FRAME_KERNEL;
    if (strcmp(module, PROFILE_JIT_MODULE) == 0 || strcmp(name, NAME_ANONYMOUS_CODE) == 0)
        return FRAME_JIT;
    return strcmp(module, PPROF_NO_MODULE) == 0 ? FRAME_MARKER : FRAME_NATIVE;
}

/* Returns the symbol for a line that was inlined into `caller`, or `caller` if it has no name. */
static uint32_t convert_line(struct pprof_frames *frames, struct cursor bytes, uint32_t caller)
{
    struct pprof_message *message = frames->message;
    uint64_t line[LINE_FIELDS];
    uint64_t function[FUNCTION_FIELDS];

    pprof_message_values(message, bytes, line, LINE_FIELDS);
    const struct pprof_entry *entry = pprof_table_find(&message->functions, line[LINE_FUNCTION]);
    if (!pprof_message_expect(message, entry || !line[LINE_FUNCTION], PPROF_DAMAGED) || !entry)
        return caller;

    pprof_message_values(message, pprof_entry_bytes(entry), function, FUNCTION_FIELDS);
    struct profile_symbol symbol = {
        .caller = caller,
        .name = pprof_frames_string(frames, function[FUNCTION_NAME]),
        .system_name = pprof_frames_string(frames, function[FUNCTION_SYSTEM_NAME]),
        .file = pprof_frames_string(frames, function[FUNCTION_FILE]),
        .line = (uint32_t)line[LINE_NUMBER],
        .start_line = (uint32_t)function[FUNCTION_LINE],
    };

    if (!symbol.name)
        symbol.name = symbol.system_name;
    return symbol.name ? profile_add_symbol(frames->profile, symbol) : caller;
}

/* Sets the frame's module and address, and returns the path that its mapping has. */
static uint32_t convert_mapping(struct pprof_frames *frames, const struct location_fields *fields,
                                struct profile_frame *frame)
{
    struct pprof_message *message = frames->message;
    const struct pprof_entry *entry = pprof_table_find(&message->mappings, fields->mapping);
    uint64_t mapping[MAPPING_FIELDS];

    if (!entry)
        return 0;

    pprof_message_values(message, pprof_entry_bytes(entry), mapping, MAPPING_FIELDS);
    struct profile_module module = {pprof_frames_string(frames, mapping[MAPPING_PATH]),
                                    pprof_frames_string(frames, mapping[MAPPING_BUILD_ID])};

    if (fields->address >= mapping[MAPPING_START])
        frame->address = fields->address - mapping[MAPPING_START] + mapping[MAPPING_OFFSET];
    if (strcmp(profile_string(frames->profile, module.path), PPROF_NO_MODULE) != 0)
        frame->module = profile_add_module(frames->profile, module);
    return module.path;
}

static void read_fields(struct pprof_message *message, struct cursor bytes,
                        struct location_fields *fields)
{
    struct protobuf_field field;

    while (!message->problem && protobuf_next(&bytes, &field)) {
        if (field.number == LOCATION_MAPPING)
            fields->mapping = field.value;
        else if (field.number == LOCATION_ADDRESS)
            fields->address = field.value;
        else if (field.number == LOCATION_KIND)
            fields->kind_code = field.value;
        else if (field.number == LOCATION_LINE)
            vector_push(&fields->lines, field.bytes);
        pprof_message_expect(message, fields->lines.count <= INPUT_INLINE_LIMIT, INPUT_TOO_INLINED);
    }
}

static struct pprof_location convert_location(struct pprof_frames *frames, struct cursor bytes)
{
    struct profile *profile = frames->profile;
    struct location_fields fields = {0};
    struct profile_frame frame = {0};

    read_fields(frames->message, bytes, &fields);
    uint16_t depth = (uint16_t)MAXIMUM(fields.lines.count, 1U);
    while (fields.lines.count > 0)
        frame.symbol = convert_line(frames, fields.lines.items[--fields.lines.count], frame.symbol);
    vector_deinit(&fields.lines);

    uint32_t path = convert_mapping(frames, &fields, &frame);
    if (!frame.symbol)
        frame.symbol = profile_add_offset_symbol(profile, profile_string(profile, path),
                                                 path ? frame.address : fields.address);

    const char *name = profile_frame_name(profile, &frame);
    frame.kind = kind_of(fields.kind_code, profile_string(profile, path), name);
    enum loss_reason loss = frame.kind == FRAME_MARKER ? loss_from_marker(name) : LOSS_NONE;
    return (struct pprof_location){profile_add_frame(profile, frame), depth, (uint16_t)loss};
}

struct pprof_location pprof_frames_location(struct pprof_frames *frames, uint64_t id)
{
    const struct pprof_table *table = &frames->message->locations;
    const struct pprof_entry *entry = pprof_table_find(table, id);

    if (!pprof_message_expect(frames->message, entry, PPROF_DAMAGED))
        return (struct pprof_location){0};

    struct pprof_location *location = &frames->locations[entry - table->entries.items];
    if (!location->frame)
        *location = convert_location(frames, pprof_entry_bytes(entry));
    return *location;
}

#include "lib/format/pprof/samples.h"

#include <inttypes.h>

#include "lib/format/common/limits.h"
#include "lib/format/pprof/frames.h"
#include "lib/profile/builder.h"

/* One frame of the stack that was added last, with which the next usually has a root in common. */
struct step {
    uint64_t location;
    uint32_t stack;
    uint32_t depth;
};

/* The same for its labels. */
struct link {
    struct cursor bytes;
    uint32_t labels;
};

struct reader {
    struct pprof_message *message;
    const struct pprof_selection *selection;
    struct profile *profile;
    struct pprof_frames frames;

    /* The sample that is being read. */
    struct protobuf_numbers locations;
    struct protobuf_numbers values;
    VECTOR(struct cursor) labels;
    uint64_t loss_text;

    VECTOR(struct step) path;
    VECTOR(struct link) links;
    uint64_t sum;
    uint64_t frame_count;
    uint64_t call_path_count;
};

static bool read_fields(struct reader *reader, struct cursor bytes)
{
    struct pprof_message *message = reader->message;
    struct protobuf_field field;
    bool is_sound = true;

    reader->locations.count = reader->values.count = reader->labels.count = 0;
    reader->loss_text = 0;
    while (is_sound && reader->labels.count <= INPUT_FIELD_LIMIT && protobuf_next(&bytes, &field)) {
        if (field.number == SAMPLE_LOCATION)
            is_sound = protobuf_read_repeated(field, INPUT_DEPTH_LIMIT, &reader->locations);
        else if (field.number == SAMPLE_VALUE)
            is_sound = protobuf_read_repeated(field, INPUT_FIELD_LIMIT, &reader->values);
        else if (field.number == SAMPLE_LABEL)
            vector_push(&reader->labels, field.bytes);
        else if (field.number == SAMPLE_LOSS)
            reader->loss_text = field.value;
    }

    pprof_message_expect(message, reader->locations.count <= INPUT_DEPTH_LIMIT, INPUT_TOO_DEEP);
    pprof_message_expect(message, reader->labels.count <= INPUT_FIELD_LIMIT, INPUT_TOO_WIDE);
    pprof_message_expect(message, is_sound && !bytes.failed, PPROF_DAMAGED);
    return pprof_message_expect(message,
                                reader->values.count == message->sample_types.entries.count,
                                "a sample does not have one value for each column");
}

static uint32_t add_label(struct reader *reader, uint32_t labels, struct cursor bytes)
{
    uint64_t fields[LABEL_NUMBER + 1];

    pprof_message_values(reader->message, bytes, fields, ARRAY_SIZE(fields));
    struct profile_label label = {
        .parent = labels,
        .key = pprof_frames_string(&reader->frames, fields[LABEL_KEY]),
        .text = pprof_frames_string(&reader->frames, fields[LABEL_TEXT]),
    };

    if (!label.text && fields[LABEL_NUMBER] > UINT32_MAX) {
        AUTO_FREE char *number = memory_format("%" PRId64, (int64_t)fields[LABEL_NUMBER]);

        label.text = profile_add_string(reader->profile, number);
    } else if (!label.text) {
        label.number = (uint32_t)fields[LABEL_NUMBER];
    }
    return profile_link_label(reader->profile, label);
}

static bool is_same_label(struct cursor left, struct cursor right)
{
    return left.left > 0 && left.left == right.left &&
           memcmp(left.next, right.next, left.left) == 0;
}

static uint32_t add_labels(struct reader *reader)
{
    size_t count = reader->labels.count;
    uint32_t labels = 0;

    for (size_t i = 0; i < count; i++) {
        struct cursor bytes = reader->labels.items[count - 1 - i];

        if (i == reader->links.count || !is_same_label(reader->links.items[i].bytes, bytes)) {
            reader->links.count = i;
            vector_push(&reader->links, (struct link){bytes, add_label(reader, labels, bytes)});
        }
        labels = reader->links.items[i].labels;
    }
    return labels;
}

static enum loss_reason find_loss(struct reader *reader)
{
    const struct protobuf_numbers *locations = &reader->locations;

    if (reader->loss_text)
        return loss_from_marker(pprof_message_text(reader->message, reader->loss_text));
    if (locations->count == 0)
        return LOSS_NONE;
    return pprof_frames_location(&reader->frames, locations->items[locations->count - 1]).loss;
}

static uint32_t add_stack(struct reader *reader)
{
    struct profile *profile = reader->profile;
    size_t count = reader->locations.count;
    size_t shared = 0;

    if (count == 0)
        return profile_add_stack(profile, 0,
                                 profile_add_named_frame(profile, FRAME_MARKER, "[no stack]"));

    const uint64_t *root = &reader->locations.items[count - 1];
    while (shared < MINIMUM(count, reader->path.count) &&
           reader->path.items[shared].location == *(root - shared))
        shared++;

    struct step step = shared ? reader->path.items[shared - 1] : (struct step){0};
    for (reader->path.count = shared; reader->path.count < count;) {
        uint64_t id = *(root - reader->path.count);
        struct pprof_location location = pprof_frames_location(&reader->frames, id);
        size_t known = profile->stacks.count;

        if (!location.frame)
            return 0;
        step = (struct step){id, profile_add_stack(profile, step.stack, location.frame),
                             step.depth + location.depth};
        reader->call_path_count += step.stack >= known ? location.depth : 0;
        vector_push(&reader->path, step);
    }

    reader->frame_count += step.depth;
    pprof_message_expect(reader->message, step.depth <= INPUT_DEPTH_LIMIT, INPUT_TOO_DEEP);
    return step.stack;
}

/* Returns whether the sample has anything in this column. */
static bool take_amounts(struct reader *reader, const struct pprof_column *column,
                         struct profile_total *total)
{
    struct pprof_message *message = reader->message;
    uint64_t value = reader->values.items[column->value];
    bool is_counted = column->count != PPROF_NO_COLUMN;

    total->stream = column->stream;
    total->count = is_counted ? reader->values.items[column->count] : value > 0;
    pprof_message_expect(message, value <= INT64_MAX && total->count <= INT64_MAX,
                         "it has negative values, as a difference does; give both profiles to "
                         "'flamegraph diff'");

    bool overflows = __builtin_mul_overflow(value, column->scale, &total->value) ||
                     __builtin_add_overflow(reader->sum, total->value, &reader->sum);
    pprof_message_expect(message, !overflows && reader->sum <= INPUT_TOTAL_LIMIT,
                         INPUT_TOTAL_TOO_HIGH);
    return !message->problem && (total->value > 0 || total->count > 0);
}

static void add_total(struct reader *reader, struct profile_total total)
{
    const struct pprof_selection *selection = reader->selection;
    struct profile *profile = reader->profile;

    total.labels = add_labels(reader);
    total.loss = find_loss(reader);
    if (selection->filter && !profile_filter_accepts(selection->filter, profile, &total))
        return;

    if (profile_is_full(profile)) {
        total.labels = 0;
        if (pprof_message_expect(reader->message, selection->loses_excess, INPUT_TOO_VARIED))
            profile_add_lost(profile, total, LOSS_PROFILE_FULL);
        return;
    }

    total.stack = add_stack(reader);
    pprof_message_expect(reader->message, reader->call_path_count <= INPUT_ENTRY_LIMIT,
                         INPUT_TOO_VARIED);
    if (pprof_message_expect(reader->message, reader->frame_count <= INPUT_FRAME_LIMIT,
                             INPUT_TOO_MANY_FRAMES))
        profile_add_total(profile, total);
}

void pprof_add_samples(struct pprof_message *message, const struct pprof_selection *selection,
                       struct profile *profile)
{
    struct reader reader = {message, selection, profile};
    struct cursor bytes = message->bytes;
    struct protobuf_field field;

    pprof_frames_init(&reader.frames, message, profile);

    while (!message->problem && protobuf_next(&bytes, &field)) {
        if (field.number != PPROF_SAMPLE_FIELD || !read_fields(&reader, field.bytes))
            continue;

        vector_for_each(&selection->columns, column) {
            struct profile_total total = {0};

            if (take_amounts(&reader, column, &total))
                add_total(&reader, total);
        }
    }

    pprof_frames_deinit(&reader.frames);
    vector_deinit(&reader.locations);
    vector_deinit(&reader.values);
    vector_deinit(&reader.labels);
    vector_deinit(&reader.path);
    vector_deinit(&reader.links);
}

#include "lib/format/pprof/packing.h"

#include "lib/format/encoding/protobuf.h"
#include "lib/format/pprof/fields.h"

#define BASE_LABEL "pprof::base"

static inline void put_number(struct buffer *bytes, uint64_t field, uint64_t value)
{
    if (value == 0)
        return;

    buffer_append_uleb(bytes, field << 3 | PROTOBUF_VARINT);
    buffer_append_uleb(bytes, value);
}

/* Leaves one byte for the length, which is mostly enough. Returns where the contents begin. */
static inline size_t open_field(struct buffer *bytes, uint64_t field)
{
    buffer_append_uleb(bytes, field << 3 | PROTOBUF_BYTES);
    buffer_append_uleb(bytes, 0);
    return bytes->count;
}

static inline void close_field(struct buffer *bytes, size_t begin)
{
    size_t length = bytes->count - begin;
    char prefix[ULEB_SIZE_LIMIT];
    size_t size = 0;

    for (; length >= 0x80; length >>= 7)
        prefix[size++] = (char)(length | 0x80);

    bytes->items[begin - 1] = (char)length;
    if (size > 0)
        vector_splice(bytes, begin - 1, 0, prefix, size);
}

static void put_label(struct buffer *bytes, uint32_t key, uint32_t text, uint32_t number)
{
    size_t begin = open_field(bytes, SAMPLE_LABEL);

    put_number(bytes, LABEL_KEY, key);
    put_number(bytes, LABEL_TEXT, text);
    put_number(bytes, LABEL_NUMBER, number);

    /* Readers drop a zero that has no unit. */
    if (!text && number == 0)
        put_number(bytes, LABEL_UNIT, key);
    close_field(bytes, begin);
}

static void put_labels(struct pprof_writer *writer, struct pprof_sample sample)
{
    const struct profile_label *labels = writer->profile->labels.items;

    for (uint32_t link = sample.total->labels; link; link = labels[link].parent) {
        if (sample.omits_first_label && !labels[link].parent)
            break;

        uint32_t key = pprof_string_id(writer, labels[link].key);

        put_label(&writer->packed, key, pprof_string_id(writer, labels[link].text),
                  labels[link].number);
    }
    if (sample.is_base) {
        uint32_t key = pprof_text_id(writer, BASE_LABEL);

        put_label(&writer->packed, key, pprof_text_id(writer, "true"), 0);
    }
}

void pprof_pack_sample(struct pprof_writer *writer, struct pprof_sample sample)
{
    const struct profile_stack *stacks = writer->profile->stacks.items;
    const struct profile_total *total = sample.total;
    struct buffer *bytes = &writer->packed;

    bytes->count = 0;
    size_t begin = open_field(bytes, PPROF_SAMPLE_FIELD);
    if (total->stack) {
        size_t locations = open_field(bytes, SAMPLE_LOCATION);

        for (uint32_t link = total->stack; link; link = stacks[link].parent)
            buffer_append_uleb(bytes, pprof_location_id(writer, stacks[link].frame));
        close_field(bytes, locations);
    }

    size_t values = open_field(bytes, SAMPLE_VALUE);
    for (size_t i = 0; i < sample.value_count; i++)
        buffer_append_uleb(bytes, (uint64_t)sample.values[i]);
    close_field(bytes, values);

    put_labels(writer, sample);
    if (total->loss)
        put_number(bytes, SAMPLE_LOSS, pprof_text_id(writer, loss_marker(total->loss).text));
    close_field(bytes, begin);
    writer->sink.append(&writer->sink, bytes->count, (const uint8_t *)bytes->items);
}

#include "lib/format/pprof/packing.h"

#include "lib/format/encoding/protobuf_output.h"
#include "lib/format/pprof/fields.h"

#define BASE_LABEL "pprof::base"

static void put_label(struct buffer *bytes, uint32_t key, uint32_t text, uint32_t number)
{
    size_t begin = protobuf_open_field(bytes, SAMPLE_LABEL);

    protobuf_put_number(bytes, LABEL_KEY, key);
    protobuf_put_number(bytes, LABEL_TEXT, text);
    protobuf_put_number(bytes, LABEL_NUMBER, number);

    /* Readers drop a zero that has no unit. */
    if (!text && number == 0)
        protobuf_put_number(bytes, LABEL_UNIT, key);
    protobuf_close_field(bytes, begin);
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

    size_t begin = protobuf_open_field(bytes, PPROF_SAMPLE_FIELD);
    if (total->stack) {
        size_t locations = protobuf_open_field(bytes, SAMPLE_LOCATION);

        for (uint32_t link = total->stack; link; link = stacks[link].parent)
            buffer_append_uleb(bytes, pprof_location_id(writer, stacks[link].frame));
        protobuf_close_field(bytes, locations);
    }

    size_t values = protobuf_open_field(bytes, SAMPLE_VALUE);
    for (size_t i = 0; i < sample.value_count; i++)
        buffer_append_uleb(bytes, (uint64_t)sample.values[i]);
    protobuf_close_field(bytes, values);

    put_labels(writer, sample);
    if (total->loss)
        protobuf_put_number(bytes, SAMPLE_LOSS,
                            pprof_text_id(writer, loss_marker(total->loss).text));
    protobuf_close_field(bytes, begin);
    pprof_emit_packed(writer);
}

#include "lib/format/page/tables.h"

#include "lib/format/encoding/json.h"
#include "lib/format/pprof/frames.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/derived/view.h"
#include "lib/profile/waits/idle.h"

struct packer {
    const struct profile *profile;
    const uint32_t *stream_numbers;
    struct buffer bytes;
    json_t *strings;
    /* By the profile's index: 0 if unused, else 1 until it gets its number on the page. */
    uint32_t *string_numbers;
    uint32_t *frames;
    uint32_t *stacks;
    uint32_t *labels;
};

static inline void pack(struct packer *packer, uint64_t number)
{
    buffer_append_uleb(&packer->bytes, number);
}

static void pack_string(struct packer *packer, uint32_t string)
{
    if (string && !packer->string_numbers[string]) {
        packer->string_numbers[string] = (uint32_t)json_array_size(packer->strings);
        json_array_append_new(packer->strings,
                              json_string_nocheck(profile_string(packer->profile, string)));
    }
    pack(packer, packer->string_numbers[string]);
}

/* Gives numbers to the entries that are used, and packs how many there are. */
static void number_entries(struct packer *packer, uint32_t *entries, size_t count)
{
    uint32_t used = 0;

    entries[0] = 0;
    for (size_t i = 1; i < count; i++)
        entries[i] = entries[i] ? ++used : 0;
    pack(packer, used);
}

static size_t mark_used(struct packer *packer)
{
    const struct profile *profile = packer->profile;
    size_t total_count = 0;

    profile_for_each(&profile->totals, total) {
        if (packer->stream_numbers[total->stream]) {
            packer->stacks[total->stack] = packer->labels[total->labels] = 1;
            total_count++;
        }
    }

    for (size_t i = profile->stacks.count; i-- > 1;) {
        if (packer->stacks[i]) {
            packer->stacks[profile->stacks.items[i].parent] = 1;
            packer->frames[profile->stacks.items[i].frame] = 1;
        }
    }
    for (size_t i = profile->labels.count; i-- > 1;)
        packer->labels[profile->labels.items[i].parent] |= packer->labels[i];
    return total_count;
}

/*
 * Each is its kind, the views that keep it, its module, and a name, file and line for each symbol
 * from the innermost.
 */
static void pack_frames(struct packer *packer)
{
    const struct profile *profile = packer->profile;

    number_entries(packer, packer->frames, profile->frames.count);
    profile_for_each(&profile->frames, frame) {
        if (!packer->frames[frame - profile->frames.items])
            continue;

        pack(packer, pprof_kind_code(frame->kind));
        pack(packer, profile_views_with_frame(profile, frame));
        pack_string(packer, profile->modules.items[frame->module].path);
        for (uint32_t link = frame->symbol; link; link = profile->symbols.items[link].caller) {
            pack(packer, 1);
            pack_string(packer, profile->symbols.items[link].name);
            pack_string(packer, profile->symbols.items[link].file);
            pack(packer, profile->symbols.items[link].line);
        }
        pack(packer, 0);
    }
}

/* Most follow their parent directly. The lowest bit of the frame says if a distance comes next. */
static void pack_stacks(struct packer *packer)
{
    const struct profile *profile = packer->profile;

    number_entries(packer, packer->stacks, profile->stacks.count);
    profile_for_each(&profile->stacks, stack) {
        uint32_t number = packer->stacks[stack - profile->stacks.items];
        if (!number)
            continue;

        uint32_t distance = number - packer->stacks[stack->parent];
        pack(packer, 2ULL * packer->frames[stack->frame] + (distance > 1));
        if (distance > 1)
            pack(packer, distance);
    }
}

static void pack_labels(struct packer *packer)
{
    const struct profile *profile = packer->profile;

    number_entries(packer, packer->labels, profile->labels.count);
    profile_for_each(&profile->labels, label) {
        if (!packer->labels[label - profile->labels.items])
            continue;

        pack(packer, packer->labels[label->parent]);
        pack_string(packer, label->key);
        pack_string(packer, label->text);
        pack(packer, label->number);
    }
}

/*
 * The two lowest bits say if the total is of waiting for work, or if the function that gets its
 * self time follows. That is a frame, and the function's place among the frame's symbols.
 */
static void pack_labels_and_blame(struct packer *packer, struct wait_reader *reader,
                                  const struct profile_total *total)
{
    const struct profile *profile = packer->profile;
    const char *type = profile_string(profile, profile->streams.items[total->stream].type);
    const struct wait_call *blamed = NULL;
    bool is_idle = false;

    if (profile_type_is_waiting(type) && wait_cause_of(profile, total)) {
        struct wait wait = wait_read(reader, total);

        is_idle = wait_find_idle_call(reader, &wait);
        blamed = is_idle ? NULL : wait_blamed_call(&wait);
    }

    pack(packer, 4ULL * packer->labels[total->labels] + (blamed ? 2 : is_idle));
    if (!blamed)
        return;

    size_t depth = 0;
    for (uint32_t symbol = profile->frames.items[blamed->frame].symbol; symbol != blamed->symbol;
         symbol = profile->symbols.items[symbol].caller)
        depth++;
    pack(packer, packer->frames[blamed->frame]);
    pack(packer, depth);
}

static void pack_totals(struct packer *packer, size_t count)
{
    AUTO_FREE uint32_t *loss_views = profile_views_with_losses(packer->profile);
    AUTO_WAIT_READER struct wait_reader reader;

    wait_reader_init(&reader, packer->profile);
    pack(packer, count);
    profile_for_each(&packer->profile->totals, total) {
        if (!packer->stream_numbers[total->stream])
            continue;

        pack(packer, packer->stream_numbers[total->stream] - 1);
        pack(packer, packer->stacks[total->stack]);
        pack_labels_and_blame(packer, &reader, total);
        pack(packer, total->count);
        pack(packer, total->value);
        pack(packer, loss_views[total - packer->profile->totals.items]);
    }
}

/* Zeros at the end take the place of padding, since the tables say their own lengths. */
static void append_base64(struct buffer *output, struct buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    while (bytes->count % 3)
        vector_push(bytes, 0);
    vector_reserve(output, bytes->count / 3 * 4);

    char *next = output->items + output->count;
    const uint8_t *end = (const uint8_t *)bytes->items + bytes->count;
    for (const uint8_t *three = (const uint8_t *)bytes->items; three < end; three += 3) {
        uint32_t bits = (uint32_t)three[0] << 16 | (uint32_t)three[1] << 8 | three[2];

        for (int shift = 18; shift >= 0; shift -= 6)
            *next++ = digits[bits >> shift & 63];
    }
    output->count = (size_t)(next - output->items);
}

void page_tables_write(const struct profile *profile, const uint32_t *stream_numbers,
                       struct buffer *output)
{
    AUTO_FREE uint32_t *strings = NEW_ARRAY(uint32_t, profile->strings.offsets.count);
    AUTO_FREE uint32_t *frames = NEW_ARRAY(uint32_t, profile->frames.count);
    AUTO_FREE uint32_t *stacks = NEW_ARRAY(uint32_t, profile->stacks.count);
    AUTO_FREE uint32_t *labels = NEW_ARRAY(uint32_t, profile->labels.count);
    struct packer packer = {profile, stream_numbers, {0},    json_pack("[s]", ""),
                            strings, frames,         stacks, labels};

    size_t total_count = mark_used(&packer);
    pack_frames(&packer);
    pack_stacks(&packer);
    pack_labels(&packer);
    pack_totals(&packer, total_count);

    buffer_append_text(output, "\"strings\":");
    json_append(output, packer.strings, 0);
    buffer_append_text(output, ",\"tables\":\"");
    append_base64(output, &packer.bytes);
    vector_push(output, '"');
    vector_deinit(&packer.bytes);
}

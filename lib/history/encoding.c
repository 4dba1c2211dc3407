#include "lib/history/encoding.h"

#include "lib/base/clock.h"
#include "lib/format/encoding/zstandard.h"
#include "lib/format/pprof/pprof.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/owner.h"

#define SKIPPABLE_MAGIC 0x184d2a50U

/* Shorter entries are soon removed, so they are worth little effort. */
#define LASTING_SECONDS 300

/* Plain bytes for each second that they cover. Either then takes about a thousandth of a CPU. */
#define CAREFUL_RATE_LIMIT 8000
#define THOROUGH_RATE_LIMIT 2500
#define THOROUGH_SIZE_LIMIT (4U << 20)

static const char *const outline_keys[] = {"service", "comm", "pid", PROFILE_OWNER_KEY};

bool encoding_outline_has_label(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(outline_keys); i++) {
        if (strcmp(key, outline_keys[i]) == 0)
            return true;
    }
    return false;
}

/* Returns, for each of the profile's sets of labels, that of the outline. */
static uint32_t *keep_process_labels(struct profile *outline, const struct profile *profile)
{
    uint32_t *kept = NEW_ARRAY(uint32_t, profile->labels.count);

    for (size_t i = 1; i < profile->labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[i];
        const char *key = profile_string(profile, label->key);
        uint32_t parent = kept[label->parent];

        if (!encoding_outline_has_label(key))
            kept[i] = parent;
        else if (label->text)
            kept[i] = profile_add_label(outline, parent, key, profile_string(profile, label->text));
        else
            kept[i] = profile_add_number_label(outline, parent, key, label->number);
    }
    return kept;
}

struct profile *encoding_outline(const struct profile *profile)
{
    struct profile *outline = profile_create_like(profile);
    AUTO_FREE uint32_t *labels = keep_process_labels(outline, profile);

    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;

        total.stack = 0;
        total.labels = labels[total.labels];
        if (!loss_drops_stack(total.loss))
            total.loss = LOSS_NONE;
        profile_add_total(outline, total);
    }
    return profile_seal(outline);
}

static enum zstandard_effort choose_effort(const struct profile *profile, size_t size)
{
    uint64_t seconds = (profile->end - profile->begin) / SECOND;

    if (seconds < LASTING_SECONDS)
        return ZSTANDARD_HASTY;
    if (size < seconds * THOROUGH_RATE_LIMIT && size <= THOROUGH_SIZE_LIMIT)
        return ZSTANDARD_THOROUGH;
    return size < seconds * CAREFUL_RATE_LIMIT ? ZSTANDARD_CAREFUL : ZSTANDARD_QUICK;
}

static void write_section(const struct profile *profile, struct buffer *bytes)
{
    AUTO_BUFFER struct buffer plain = {0};

    pprof_write_whole(profile, &plain);
    zstandard_compress(cursor_over(plain.items, plain.count), choose_effort(profile, plain.count),
                       bytes);
}

void encoding_write(const struct profile *profile, struct buffer *bytes)
{
    AUTO_PROFILE struct profile *outline = encoding_outline(profile);
    /* Addresses would be a third of a file. */
    AUTO_PROFILE struct profile *whole = profile_drop_addresses(profile);
    AUTO_BUFFER struct buffer sections = {0};

    write_section(outline, &sections);
    uint32_t header[] = {SKIPPABLE_MAGIC, (uint32_t)sections.count};
    write_section(whole, &sections);

    /* It may be kept in memory, so it gets no more room than it needs. */
    vector_reserve(bytes, sizeof(header) + sections.count);
    buffer_append_value(bytes, header);
    buffer_append(bytes, sections.items, sections.count);
}

size_t encoding_outline_end(struct cursor header)
{
    return cursor_u32(&header) == SKIPPABLE_MAGIC
               ? ENCODING_HEADER_SIZE + (size_t)cursor_u32(&header)
               : 0;
}

static struct cursor find_section(struct cursor bytes, enum entry_section section)
{
    struct cursor outline =
        cursor_at(cursor_split(&bytes, encoding_outline_end(bytes)), ENCODING_HEADER_SIZE);

    return section == SECTION_OUTLINE || outline.failed ? outline : bytes;
}

uint64_t encoding_plain_size(struct cursor bytes, enum entry_section section)
{
    struct cursor compressed = find_section(bytes, section);

    return compressed.failed ? 0 : zstandard_stated_size(compressed);
}

const char *encoding_read(struct cursor bytes, enum entry_section section,
                          const struct pprof_wanted *wanted, struct profile *profile)
{
    struct cursor compressed = find_section(bytes, section);
    AUTO_BUFFER struct buffer plain = {0};

    if (compressed.failed)
        return "it does not start with the header of a history file";
    if (zstandard_inflate(compressed, ENCODING_SIZE_LIMIT, &plain))
        return "it is cut short, or fails its checksum";
    return profile ? pprof_read_whole(cursor_over(plain.items, plain.count), wanted, profile)
                   : NULL;
}

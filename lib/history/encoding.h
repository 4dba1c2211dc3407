/*
 * Encodes and decodes one history entry. The format is a skippable zstd frame that contains the
 * outline, followed by a frame that contains the profile as pprof. docs/daemon/history.md describes
 * it, and every later version must be able to read it.
 *
 * An outline is the profile without its stacks, and with only the labels that identify a process.
 * It lets a timeline be drawn from the first bytes of each file.
 */
#pragma once

#include "lib/format/pprof/reader.h"

#define ENCODING_HEADER_SIZE 8
#define ENCODING_SIZE_LIMIT (1U << 30)

enum entry_section {
    SECTION_PROFILE,
    SECTION_OUTLINE,
};

void encoding_write(const struct profile *profile, struct buffer *bytes);

/* Given the header, how many bytes from the start hold the outline. */
size_t encoding_outline_end(struct cursor header);

/* The bytes that encoding_read would inflate. */
uint64_t encoding_plain_size(struct cursor bytes, enum entry_section section);

/*
 * Adds a section to a profile that is being built, or with no profile, only checks its checksum.
 * Returns NULL, or what is wrong, in which case part of it may have been added.
 */
const char *encoding_read(struct cursor bytes, enum entry_section section,
                          const struct pprof_wanted *wanted, struct profile *profile);

/* Returns a sealed profile. */
struct profile *encoding_outline(const struct profile *profile);

bool encoding_outline_has_label(const char *key);

/*
 * Adds items to a profile that is not yet sealed. Only the thread that owns the profile may call
 * these. Each function that adds an item returns its index, or the index of an equal item that was
 * already there.
 */
#pragma once

#include "lib/profile/profile.h"

/* An entry costs about 40 bytes while its profile is open. */
#define PROFILE_DEFAULT_ENTRY_LIMIT (4U << 20)

/*
 * 219 years, which 80,000 tasks wait in a day. A file whose values add up to more than INT64_MAX
 * cannot be read, so this leaves the other types a quarter of that.
 */
#define PROFILE_AWAIT_LIMIT (3ULL << 61)

/* Strings count as an entry for every so many bytes. */
#define PROFILE_BYTES_PER_ENTRY 32

struct profile *profile_create(void);

/* Ends building, and returns its argument. */
struct profile *profile_seal(struct profile *profile);

/* These two also work on a sealed profile. While it is open, its indices take more bytes. */
size_t profile_entries(const struct profile *profile);
size_t profile_bytes(const struct profile *profile);

/* Whether further stacks should be given to profile_add_lost rather than added. */
bool profile_is_full(const struct profile *profile);

/* Widens the time range to include this one. */
void profile_cover(struct profile *profile, uint64_t begin, uint64_t end);

uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_stream(struct profile *profile, const char *type, const char *unit,
                            uint64_t period);

/*
 * The same for a level that was read at a time, or with 0, for a sum. An earlier reading's totals
 * are removed, which changes the indices of the rest. Returns 0 if the profile has a later reading.
 */
uint32_t profile_add_stream_at(struct profile *profile, const char *type, const char *unit,
                               uint64_t period, uint64_t level_time);

uint32_t profile_add_module(struct profile *profile, struct profile_module module);
uint32_t profile_add_symbol(struct profile *profile, struct profile_symbol symbol);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_link_label(struct profile *profile, struct profile_label label);

/* Adds a frame, and returns the stack with that on top. It is quicker than the two steps. */
uint32_t profile_add_to_stack(struct profile *profile, uint32_t parent, struct profile_frame frame);

/* The symbol "FILE+0xOFFSET", for code that has no name. */
uint32_t profile_add_offset_symbol(struct profile *profile, const char *path, uint64_t offset);

/* A frame that has a name and nothing else. */
uint32_t profile_add_named_frame(struct profile *profile, enum frame_kind kind, const char *name);

/* The stack with one more frame, which is a marker such as "[inferred]". */
uint32_t profile_add_marker(struct profile *profile, uint32_t stack, const char *text);

/* The root "[lost: REASON]" or "[truncated: REASON]", as a stack. */
uint32_t profile_add_loss_root(struct profile *profile, enum loss_reason reason);

/* These return the set `labels` with one more. Empty text adds nothing. */
uint32_t profile_add_label(struct profile *profile, uint32_t labels, const char *key,
                           const char *text);
uint32_t profile_add_number_label(struct profile *profile, uint32_t labels, const char *key,
                                  uint32_t number);

/*
 * Adds the count and value to those of the same stream, stack and labels. A tenant chooses the
 * values of `await`, `alloc` and `last_heap`, so what would take the profile past
 * PROFILE_AWAIT_LIMIT is left out, and counted as an incident.
 */
uint32_t profile_add_total(struct profile *profile, struct profile_total total);

/* The same, under "[lost: REASON]" in place of the total's own stack. */
uint32_t profile_add_lost(struct profile *profile, struct profile_total total,
                          enum loss_reason reason);

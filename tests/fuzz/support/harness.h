/*
 * The functions that a fuzz harness must define, and the helpers that it may use. Each harness is
 * one program. libFuzzer drives it from one thread, in the root of the source tree.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* Parses the input, and requires whatever must hold of the result. */
void fuzz_one(struct cursor input);

/* Makes the inputs to start from. They are code, so that they follow the layouts that they fill. */
void fuzz_make_seeds(void);

#define REQUIRE(condition) \
    ((condition) ? (void)0 : fuzz_fail(__FILE__ ":" STRINGIFY(__LINE__) ": false: " #condition))

_Noreturn void fuzz_fail(const char *message);

void fuzz_seed(const void *bytes, size_t size);

/* Up to a NULL. */
void fuzz_seed_texts(const char *const *texts);

#define FUZZ_SEED_TEXTS(...) fuzz_seed_texts((const char *const[]){__VA_ARGS__, NULL})

/* Appends one of the small ELF files that .make/fuzz.mk builds. */
void fuzz_read_specimen(const char *name, struct buffer *bytes);
void fuzz_seed_specimen(const char *name);

/*
 * Takes a part that a 16-bit size precedes, or what there is of it. It is a copy, for the caller to
 * free, so that ASan sees a read that goes past it.
 */
struct cursor fuzz_take_part(struct cursor *input);
void fuzz_append_part(struct buffer *seed, const void *bytes, size_t size);

#define AUTO_PART AUTO_FREE

/* The input up to any zero byte, for the caller to free. */
char *fuzz_text(struct cursor input);

/* Returns a descriptor, at the start of a file that holds the bytes. */
int fuzz_file(struct cursor bytes);

bool fuzz_lies_within(struct cursor part, struct cursor whole);

static inline struct cursor fuzz_bytes_of(const struct buffer *buffer)
{
    return cursor_over(buffer->items, buffer->count);
}

/*
 * What an inspector has found out about one function of a language runtime: its name, its lines and
 * the functions that were inlined into it. Main thread only.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"
#include "lib/runtime/runtime.h"

#define INLINING_DEPTH_LIMIT 256

/* One block of memory, for free(). */
struct description;

/* A decoded_function and what follows it, where it lies in an inspector's answer. */
struct description_bytes {
    struct decoded_function header;
    struct cursor sources;
    const void *lines;
};

/* Returns false if the answer makes no sense. */
bool description_take(struct cursor *answer, struct description_bytes *bytes);

/* NULL if it is too large, or says nothing. */
struct description *description_create(const struct description_bytes *bytes);
size_t description_size(const struct description *description);

/*
 * Adds the frames for a position to the profile, lists them outermost first, and returns their
 * number. With NULL, that is one unknown frame.
 */
size_t description_add_frames(struct description *description, enum runtime_id runtime,
                              int32_t position, struct profile *profile,
                              uint32_t frames[INLINING_DEPTH_LIMIT]);

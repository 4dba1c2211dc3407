/* The colours of the runtimes' frames, which the page and SVG share. */
#pragma once

#include "lib/profile/runtimes.h"

/* They lie between the hues of the other kinds of frame. NULL is a runtime that is not known. */
static inline int hue_of_runtime(const struct runtime_terms *runtime)
{
    static const int hues[] = {204, 318, 80, 168, 292, 228};

    return hues[runtime ? (size_t)(runtime - runtime_terms) % ARRAY_SIZE(hues) : 0];
}

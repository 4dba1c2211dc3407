/* Copies a profile, keeping only the kinds of frame that --frames asks for. */
#pragma once

#include "lib/profile/runtimes.h"

#define VIEW_ENUMERATOR(id, ...) VIEW_##id,
#define VIEW_LISTED_NAME(id, name, ...) ", " name

#define VIEW_NAMES "all" RUNTIME_TERMS(VIEW_LISTED_NAME) " or managed"
#define VIEW_HELP \
    "frames to keep: " VIEW_NAMES ";\n" \
    "managed keeps every runtime's, and only all keeps native frames"

/* All frames, those of every runtime, or those of one. */
enum frame_view {
    VIEW_ALL,
    VIEW_MANAGED,
    RUNTIME_TERMS(VIEW_ENUMERATOR) VIEW_COUNT,
};

/* For a set of views. */
#define VIEW_BIT(view) (1U << (view))

/* As --frames spells it. */
const char *profile_view_name(enum frame_view view);

/* NULL unless the view is of one runtime. */
const struct runtime_terms *profile_view_runtime(enum frame_view view);

/* What stands for a stack with no frame left. Not for VIEW_ALL. */
const char *profile_view_bare_marker(enum frame_view view);

/* The views that keep a frame. A managed frame of no known runtime passes for any runtime's. */
uint32_t profile_views_with_frame(const struct profile *profile, const struct profile_frame *frame);

/* By total, the views that may lack frames because of its loss. For the caller to free. */
uint32_t *profile_views_with_losses(const struct profile *profile);

/* An option setter for an enum frame_view. */
const char *profile_set_view_option(void *view, const char *value);

/* Returns a reference to a sealed profile with the same totals. */
struct profile *profile_view(struct profile *profile, enum frame_view view);

/* Copies a profile, keeping only the kinds of frame that --frames asks for. */
#pragma once

#include "lib/profile/profile.h"

#define VIEW_ENUMERATOR(id, ...) VIEW_##id,
#define VIEW_LISTED_NAME(id, name, ...) ", " name

#define VIEW_NAMES "all" RUNTIME_TERMS(VIEW_LISTED_NAME) " or managed"
#define VIEW_HELP \
    "frames to keep: " VIEW_NAMES "; managed keeps those\n" \
    "of every interpreter, and only all keeps native frames"

/* All frames, those of every runtime, or those of one. */
enum frame_view {
    VIEW_ALL,
    VIEW_MANAGED,
    RUNTIME_TERMS(VIEW_ENUMERATOR) VIEW_COUNT,
};

/* As --frames spells it. */
const char *profile_view_name(enum frame_view view);

/* An option setter for an enum frame_view. */
const char *profile_set_view_option(void *view, const char *value);

/* Returns a reference to a sealed profile with the same totals. */
struct profile *profile_view(struct profile *profile, enum frame_view view);

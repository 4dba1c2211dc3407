/* Profiles that show only some kinds of frame. */
#pragma once

#include "lib/profile/profile.h"

enum frame_view {
    VIEW_ALL,
    VIEW_PYTHON,
};

/* An option setter for an enum frame_view. */
const char *profile_set_view_option(void *view, const char *value);

/* Returns a reference to a sealed profile with the same totals. */
struct profile *profile_view(struct profile *profile, enum frame_view view);

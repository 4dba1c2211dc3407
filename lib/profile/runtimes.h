/* The language runtimes whose frames a profile can contain, as listed in lib/runtime/terms.h. */
#pragma once

#include "lib/profile/profile.h"

struct runtime_terms {
    const char *name;
    const char *module;
    const char *no_frames_marker;
    const char *files;
};

extern const struct runtime_terms runtime_terms[];

/* Each returns NULL if no runtime matches. */
const struct runtime_terms *runtime_terms_by_module(const char *module);
const struct runtime_terms *runtime_terms_by_file(const char *file);

/* A managed frame with no module, as folded text has them, passes for any runtime's. */
bool profile_frame_is_of(const struct profile *profile, const struct profile_frame *frame,
                         const struct runtime_terms *runtime);

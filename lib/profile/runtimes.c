#include "lib/profile/runtimes.h"

#include <fnmatch.h>

#define ENTRY(id, ...) {__VA_ARGS__},

const struct runtime_terms runtime_terms[] = {RUNTIME_TERMS(ENTRY)};

const struct runtime_terms *runtime_terms_by_module(const char *module)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtime_terms); i++) {
        if (strcmp(runtime_terms[i].module, module) == 0)
            return &runtime_terms[i];
    }
    return NULL;
}

const struct runtime_terms *runtime_terms_by_file(const char *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtime_terms); i++) {
        if (fnmatch(runtime_terms[i].files, file, FNM_EXTMATCH) == 0)
            return &runtime_terms[i];
    }
    return NULL;
}

bool profile_frame_is_of(const struct profile *profile, const struct profile_frame *frame,
                         const struct runtime_terms *runtime)
{
    const char *module = profile_string(profile, profile->modules.items[frame->module].path);
    const struct runtime_terms *own = runtime_terms_by_module(module);

    return frame->kind == FRAME_MANAGED && (!own || own == runtime);
}

#include "lib/profile/runtimes.h"

#include <fnmatch.h>

#include "lib/base/text.h"
#include "lib/profile/builder.h"

/* clang-format off */
#define ROW(ID) [RUNTIME_TERMS_##ID]
#define TERMS(ID, own_name, own_module, marker, own_files) \
    ROW(ID).name = (own_name), ROW(ID).module = (own_module), \
    ROW(ID).no_frames_marker = (marker), ROW(ID).files = (own_files),
#define TRAITS(steps, ID, prefix, name, own_language, files) \
    ROW(ID).language = (own_language), ROW(ID).is_stepped = (steps), \
    ROW(ID).unknown_version = LOSS_##ID##_UNKNOWN, ROW(ID).unreadable = LOSS_##ID##_UNREADABLE,
#define FALLBACK(ID, remedy) ROW(ID).fallback = (remedy),
#define REFINEMENT(ID, argument, advice) \
    ROW(ID).refining_argument = (argument), ROW(ID).refinement = (advice),
#define EXTENSION(ID, extension) ROW(ID).source_extension = (extension),
#define OTHER(...) {__VA_ARGS__},

#define LOSS_CASE(name, ...) case LOSS_##name:
#define LOSSES_OF(own_losses, ID, ...) \
    own_losses(LOSS_CASE, ID, __VA_ARGS__) return &runtime_terms[RUNTIME_TERMS_##ID];

const struct runtime_terms runtime_terms[] = {
    RUNTIME_TERMS(TERMS)
    CHAINED_RUNTIMES(TRAITS, false)
    STEPPED_RUNTIMES(TRAITS, true)
    RUNTIME_FALLBACKS(FALLBACK)
    RUNTIME_REFINEMENTS(REFINEMENT)
    RUNTIME_SOURCE_EXTENSIONS(EXTENSION)
};
/* clang-format on */

const struct other_runtime other_runtimes[] = {OTHER_RUNTIMES(OTHER)};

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

const struct other_runtime *other_runtime_by_file(const char *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_runtimes); i++) {
        if (fnmatch(other_runtimes[i].files, file, FNM_EXTMATCH) == 0)
            return &other_runtimes[i];
    }
    return NULL;
}

static bool has_function(const struct other_runtime *runtime, const char *name)
{
    if (strcmp(name, runtime->linked_function) == 0)
        return true;
    if (!text_ends_with(name, runtime->function_suffix))
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(runtime->functions) && runtime->functions[i]; i++) {
        if (fnmatch(runtime->functions[i], name, 0) == 0)
            return true;
    }
    return false;
}

const struct other_runtime *other_runtime_by_function(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_runtimes); i++) {
        if (other_runtimes[i].linked_function && has_function(&other_runtimes[i], name))
            return &other_runtimes[i];
    }
    return NULL;
}

bool other_runtime_has_code_in(const struct other_runtime *runtime, const char *file)
{
    return runtime->code_files && fnmatch(runtime->code_files, file, 0) == 0;
}

/* A line number follows the file's name, or a parenthesis that ends the text. */
static bool has_source_file(const char *name, const char *extension)
{
    for (const char *rest = strstr(name, extension); rest; rest = strstr(rest, extension)) {
        rest += strlen(extension);
        if (*rest == ':' || strcmp(rest, ")") == 0)
            return true;
    }
    return false;
}

const struct runtime_terms *runtime_terms_by_folded_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtime_terms); i++) {
        const char *extension = runtime_terms[i].source_extension;

        if (extension && has_source_file(name, extension))
            return &runtime_terms[i];
    }
    return NULL;
}

const struct runtime_terms *runtime_terms_by_loss(enum loss_reason reason)
{
    /* clang-format off */
    switch (reason) {
    CHAINED_RUNTIMES(LOSSES_OF, RUNTIME_OWN_CHAIN_LOSSES)
    STEPPED_RUNTIMES(LOSSES_OF, RUNTIME_OWN_FRAME_LOSS)
    default:
        return NULL;
    }
    /* clang-format on */
}

const struct runtime_terms *profile_frame_runtime(const struct profile *profile,
                                                  const struct profile_frame *frame)
{
    if (frame->kind != FRAME_MANAGED)
        return NULL;
    return runtime_terms_by_module(
        profile_string(profile, profile->modules.items[frame->module].path));
}

uint32_t profile_add_managed_frame(struct profile *profile, const struct runtime_terms *runtime,
                                   const char *name)
{
    struct profile_symbol symbol = {.name = profile_add_string(profile, name)};
    struct profile_frame frame = {.kind = FRAME_MANAGED,
                                  .symbol = profile_add_symbol(profile, symbol)};

    if (runtime)
        frame.module = profile_add_module(
            profile, (struct profile_module){.path = profile_add_string(profile, runtime->module)});
    return profile_add_frame(profile, frame);
}

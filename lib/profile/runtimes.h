/* The language runtimes whose frames a profile can contain, as listed in lib/runtime/terms.h. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/runtime/advice.h"

#define RUNTIME_TERMS_INDEX(id, ...) RUNTIME_TERMS_##id,

enum {
    RUNTIME_TERMS(RUNTIME_TERMS_INDEX) RUNTIME_TERMS_COUNT
};

struct runtime_terms {
    const char *name;
    const char *module;
    const char *no_frames_marker;
    const char *files;
    const char *language;
    /* Its frames are on the native stack, so a native walk that ends early loses some of them. */
    bool is_stepped;
    /* Incidents: a version that cannot be read, and frames that are missing. */
    enum loss_reason unknown_version, unreadable;

    /* From lib/runtime/advice.h. Each may be NULL. */
    const char *fallback;
    const char *refining_argument;
    const char *refinement;
    const char *source_extension;
};

/* An interpreter whose frames smolder cannot read. */
struct unread_interpreter {
    const char *language;
    const char *files;
    const char *tool;
};

#define UNREAD_INTERPRETER_BYTE(...) 0,

enum {
    UNREAD_INTERPRETER_COUNT = sizeof((char[]){UNREAD_INTERPRETERS(UNREAD_INTERPRETER_BYTE)})
};

extern const struct runtime_terms runtime_terms[RUNTIME_TERMS_COUNT];
extern const struct unread_interpreter unread_interpreters[UNREAD_INTERPRETER_COUNT];

/* Each returns NULL if nothing matches. A file is given by its base name. */
const struct runtime_terms *runtime_terms_by_module(const char *module);
const struct runtime_terms *runtime_terms_by_file(const char *file);
const struct unread_interpreter *unread_interpreter_by_file(const char *file);

/* For a frame's name in another tool's folded text, such as py-spy's "main (train.py:12)". */
const struct runtime_terms *runtime_terms_by_folded_name(const char *name);

/* The runtime whose own walk ended early for this reason. */
const struct runtime_terms *runtime_terms_by_loss(enum loss_reason reason);

/* NULL unless the frame is managed and its module names a runtime. */
const struct runtime_terms *profile_frame_runtime(const struct profile *profile,
                                                  const struct profile_frame *frame);

/* A managed frame that has only a name. The runtime is NULL if it is not known. */
uint32_t profile_add_managed_frame(struct profile *profile, const struct runtime_terms *runtime,
                                   const char *name);

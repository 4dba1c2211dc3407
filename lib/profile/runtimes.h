/*
 * The language runtimes whose frames a profile can contain, as listed in lib/runtime/terms.h, and
 * the others that lib/runtime/advice.h has advice for.
 */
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

/* A runtime whose frames smolder does not read. All but the first three fields may be NULL. */
struct other_runtime {
    const char *language;
    /* An extended fnmatch pattern for its program and library. */
    const char *files;
    /* What a profile shows by default. */
    const char *shown;

    /* For an interpreter, whose native frames hide the program: a profiler that shows it. */
    const char *tool;

    /* For a JIT: how to have it write a perf map, and what a profile then shows. */
    const char *map_flag;
    const char *shown_with_map;

    /* Files that hold the program's code but are not ELF, and how to get that code named. */
    const char *code_files;
    const char *code_files_remedy;

    /* For a compiler: a function that it links into every program, and how to get all symbols. */
    const char *linked_function;
    const char *symbol_flag;
    /*
     * Its functions' names have this suffix, which is cheap to test, and match one of the patterns.
     * These are not extended patterns, which could take seconds to match a hostile name.
     */
    const char *function_suffix;
    const char *functions[2];
};

#define OTHER_RUNTIME_BYTE(...) 0,

enum {
    OTHER_RUNTIME_COUNT = sizeof((char[]){OTHER_RUNTIMES(OTHER_RUNTIME_BYTE)})
};

extern const struct runtime_terms runtime_terms[RUNTIME_TERMS_COUNT];
extern const struct other_runtime other_runtimes[OTHER_RUNTIME_COUNT];

/* Each returns NULL if nothing matches. A file is given by its base name. */
const struct runtime_terms *runtime_terms_by_module(const char *module);
const struct runtime_terms *runtime_terms_by_file(const char *file);
const struct other_runtime *other_runtime_by_file(const char *file);
const struct other_runtime *other_runtime_by_function(const char *name);

bool other_runtime_has_code_in(const struct other_runtime *runtime, const char *file);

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

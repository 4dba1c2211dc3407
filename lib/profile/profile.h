/*
 * The profile data model. Every source fills a profile, and every output reads one. A stream is one
 * kind of measurement, and a total is the count and value for one stream, stack and set of labels.
 *
 * A profile is a set of flat tables linked by 32-bit indices. Index 0 means "none", and a parent
 * always comes before its child. A profile refers to nothing outside itself. One thread fills it
 * (builder.h) and then seals it. A sealed profile never changes, so any thread that holds a
 * reference may read it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/hash/string_table.h"
#include "lib/base/hash/table.h"
#include "lib/profile/loss.h"
#include "lib/profile/streams.h"

#define PROFILE_KERNEL_MODULE "[kernel.kallsyms]"
#define PROFILE_JIT_MODULE "[jit]"
#define PROFILE_GPU_MODULE "[gpu]"

#define NAME_UNKNOWN_KERNEL "[kernel]"
#define NAME_ANONYMOUS_CODE "[anonymous code]"
/* How a runtime's name for a function that was not read begins. */
#define NAME_UNKNOWN_FUNCTION_PREFIX "[unknown "

/* The marker for CPU time that the timer missed. At the root, it stands for an unknown stack. */
#define NAME_RESUMING "[resuming]"

/* The markers between a launch and its work, and between a waiter and its waker. */
#define PROFILE_GPU_LAUNCH "[gpu:launch]"
#define PROFILE_WOKEN_BY "[woken by]"

/* Stands for the stack of a process that is not profiled, or that the viewer may not see. */
#define PROFILE_OUTSIDE "[outside the target]"

/* The process's real user. Only a number counts, which no option or variable can make. */
#define PROFILE_OWNER_KEY "uid"

/* The label of a wait whose waker, and so the inner part of its stack, belongs to someone else. */
#define PROFILE_WAKER_KEY "woken_by"
/* The same for a wait whose label `by` names someone else's service. */
#define PROFILE_RIVAL_KEY "by_user"
#define PROFILE_OTHER_USER "another user"

/* In `last_heap`, when the process ended. It is text, which sorts in order of time. */
#define PROFILE_ENDED_KEY "ended_at"
/* Marks the blocks that a process has from its parent, by a fork. */
#define PROFILE_INHERITED_KEY "inherited"

enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    /* Code with no file behind it. Before naming, its address is absolute. */
    FRAME_JIT,
    /* A function of a runtime's own language. Its module says which runtime. */
    FRAME_MANAGED,
    /* A kernel, copy or memset on a device. */
    FRAME_GPU,
    /* Not code: a note in square brackets. */
    FRAME_MARKER,
    FRAME_KIND_COUNT,
};

struct profile_module {
    uint32_t path;
    uint32_t build_id;
    /* Before naming, the collector's handle for the file. Afterwards 0. */
    uint32_t file;
};

/* A function and a place in it. `caller` is the symbol that it was inlined into. */
struct profile_symbol {
    uint32_t caller;
    uint32_t name;
    /* The name before demangling, if it differs. */
    uint32_t system_name;
    uint32_t file;
    uint32_t line;
    uint32_t start_line;
};

struct profile_frame {
    /* An offset into the module. For a caller, it lies within the call instruction. */
    uint64_t address;
    uint32_t module;
    /* The innermost symbol. After naming, every frame has one. */
    uint32_t symbol;
    uint32_t kind;
    uint32_t padding;
};

struct profile_stack {
    uint32_t parent;
    uint32_t frame;
};

/* A set of labels is a chain, named by its last link. A label with no text is a number. */
struct profile_label {
    uint32_t parent;
    uint32_t key;
    uint32_t text;
    uint32_t number;
};

/* The `level_time` of a level from a file that does not say when it was read. */
#define PROFILE_UNDATED 1

/* One kind of measurement. */
struct profile_stream {
    uint32_t type;
    uint32_t unit;
    /* For information only, since values are already scaled. Not part of the key. */
    uint64_t period;
    /*
     * 0 for a sum, such as CPU time, which adds up over time. A level, such as a live heap, has the
     * Unix time at which it was read, and only its latest reading counts. Not part of the key.
     */
    uint64_t level_time;
};

struct profile_total {
    uint32_t stream;
    uint32_t stack;
    uint32_t labels;
    /* Why the stack is missing or unfinished: an enum loss_reason. The key ends here. */
    uint32_t loss;
    uint64_t count;
    uint64_t value;
};

/* A tenant that was over its share of a resource. See overrun.h. */
struct profile_overrun {
    uint32_t tenant;
    uint32_t resource;
    /* An enum overrun_cut: the most that was taken from it. Not part of the key. */
    uint32_t cut;
};

/* What a tenant lost, from the least to the most. Its time is always kept. */
enum overrun_cut {
    CUT_NONE,
    CUT_THREAD_LABELS,
    /* Rare pids, names and the like were folded into one value. */
    CUT_PROCESS_LABELS,
    /* Of functions, GPU kernels or ranges: they were shortened, folded or left out. */
    CUT_NAMES,
    CUT_OUTER_FRAMES,
    CUT_STACKS,
    CUT_COUNT,
};

struct profile {
    /* Unix nanoseconds. */
    uint64_t begin;
    uint64_t end;

    struct string_table strings;
    TABLE(struct profile_module) modules;
    TABLE(struct profile_symbol) symbols;
    TABLE(struct profile_frame) frames;
    TABLE(struct profile_stack) stacks;
    TABLE(struct profile_label) labels;
    TABLE(struct profile_stream) streams;
    TABLE(struct profile_total) totals;
    TABLE(struct profile_overrun) overruns;
    uint64_t incidents[LOSS_COUNT];
    /* Of all that profile_add_total has added. */
    uint64_t value_sum;

    /* How many table entries it may have before a merge cuts it, or a reader takes no more. */
    size_t entry_limit;
    atomic_uint references;
    /* No other profile in this process has had it, so an index can be remembered with it. */
    uint64_t serial;
};

#define AUTO_PROFILE CLEANUP(profile_cleanup)

#define PROFILE_TABLES(profile) \
    { \
        &(profile)->modules.untyped, &(profile)->symbols.untyped, &(profile)->frames.untyped, \
            &(profile)->stacks.untyped, &(profile)->labels.untyped, &(profile)->streams.untyped, \
            &(profile)->totals.untyped, &(profile)->overruns.untyped, \
    }

/* Visits every item of one of a profile's tables but the empty first. */
#define profile_for_each(table, item) \
    for (const __typeof__(*(table)->items) *(item) = (table)->items + 1; \
         (item) < (table)->items + (table)->count; (item)++)

struct profile *profile_retain(struct profile *profile);
void profile_release(struct profile *profile);

static inline void profile_cleanup(struct profile **profile)
{
    profile_release(*profile);
}

static inline const char *profile_string(const struct profile *profile, uint32_t index)
{
    return string_table_get(&profile->strings, index);
}

/* The name of its innermost function. */
static inline const char *profile_frame_name(const struct profile *profile,
                                             const struct profile_frame *frame)
{
    return profile_string(profile, profile->symbols.items[frame->symbol].name);
}

/* The label with this key in a set, or NULL. A user's text wins over our number, as for `uid`. */
const struct profile_label *profile_find_label(const struct profile *profile, uint32_t labels,
                                               const char *key);

/* The index of that label's text, or 0 if it is missing or a number. */
uint32_t profile_find_text(const struct profile *profile, uint32_t labels, const char *key);

/* With no `text` it looks for a number. A label that the user added may share the key. */
bool profile_labels_hold(const struct profile *profile, uint32_t labels, const char *key,
                         const char *text, uint32_t number);

/* The index of the stream of this type, or 0. */
uint32_t profile_find_stream(const struct profile *profile, const char *type);

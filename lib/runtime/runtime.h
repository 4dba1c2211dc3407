/*
 * The interface between the collector and a language runtime's support. These functions run as
 * root, so they parse none of a process's bytes. reader.h has the half that does.
 *
 * A runtime has one of two shapes. An interpreter keeps its own chain of frames beside the native
 * stack. That chain is walked separately, and then interleaved with the native frames. A runtime
 * with a JIT compiler puts its frames on the native stack, and has a stepper (stepper.h) instead.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/proc/address_space.h"
#include "lib/profile/causes.h"
#include "lib/profile/loss.h"
#include "lib/runtime/stepper.h"
#include "lib/runtime/watch.h"
#include "lib/unwind/state.h"

/* The bytes of functions that one walk of a stopped thread may copy. */
#define RUNTIME_COPIED_FUNCTIONS_LIMIT (3U << 20)

/* Leaf first. */
struct runtime_frames {
    VECTOR_FIELDS(struct runtime_frame);
};

/* The runtime that one process runs. */
struct runtime_attachment {
    struct runtime_facts facts;
    /* Of the mapping that has it. */
    uint64_t bias;
    /* For the runtime: what it has learned of the process since. */
    uint64_t notes;
};

/* One thread's stacks, as a runtime sees them. It borrows all that it points to. */
struct runtime_stacks {
    struct runtime_attachment *attachment;
    const struct address_space *space;
    uint64_t time;

    const struct unwind_frame *native;
    size_t native_count;
    struct runtime_frames *frames;
    enum runtime_status status;

    /* No frame is missing from either stack, as far as is known. */
    bool is_whole;
    /* The same for the native stack alone. */
    bool is_native_whole;
    bool is_first_thread;
    /* The runtime's frames were sought, whether or not there were any. */
    bool was_walked;
    bool is_asleep;
    bool has_perf_map;
};

/* What a native frame is to a runtime. */
enum native_role {
    /* It is the interpreter's loop, and so may be running a run of frames. */
    NATIVE_LOOP = 1,
    /* It says nothing beyond what the runtime's frames do. */
    NATIVE_REPLACED = 2,
};

/* A walk of a thread that is not running. It belongs to a worker. */
struct runtime_stopped_walk {
    struct runtime_process process;
    uint64_t lineage;
    uint64_t thread_pointer;
    uint64_t stack_pointer;
    uint64_t pc;
    uint32_t pid;
    uint32_t tid;
    /* Its native stack has the interpreter's loop, or is unfinished. */
    bool may_be_in_loop;
    bool is_asleep;

    struct runtime_frames frames;
    enum runtime_status status;
    /* A function_record and its bytes for each key. */
    struct buffer functions;
};

/* What follows from its row in terms.h. */
struct runtime_words {
    const char *language;
    const char *module;
    /* It begins with NAME_UNKNOWN_FUNCTION_PREFIX. */
    const char *unknown_function;
    bool is_stepped;

    enum loss_reason too_deep, cut_short, ambiguous;
    /* Incidents: a version that cannot be walked, frames that are missing, and a name that is. */
    enum loss_reason unknown_version, unreadable, unnamed;
};

/* A function whose waits have a cause that their system call does not show. */
struct known_wait {
    const char *function;
    enum wait_cause cause;
};

struct runtime {
    /* For messages, as in "CPython 3.8 to 3.15". */
    const char *supported_versions;
    /* A file whose name begins with this is worth reading before any frame leads into it. */
    const char *library_prefix;
    /* For a stepper: smolder prepares for a program of this name before sampling begins. */
    const char *program_name;

    /* These three explain waits, and may be NULL. The list ends with a zeroed entry. */
    const struct known_wait *known_waits;
    /* `detail` is the stepper's once it has been surveyed, or else what `attach` has filled in. */
    void (*watch)(const struct runtime_facts *facts, const uint64_t *detail,
                  struct runtime_watch *watch);
    /* Whether the collector held up a thread that slept under the code at this place. */
    bool (*awaits_collector)(const struct runtime_facts *facts, uint64_t place, bool has_collected);

    /* The rest is for a runtime with a chain of frames, which must set all of it. */

    /* Fills in the `detail` that its walkers need. */
    void (*attach)(const struct runtime_attachment *attachment, struct runtime_process *process);
    void (*walk_stopped)(struct runtime_stopped_walk *walk);
    /* Sets the enum native_role flags of each native frame, which begin as 0. */
    void (*find_roles)(const struct runtime_stacks *stacks, uint8_t *roles);
    /* Called once when both walks are over, to withdraw what may be wrong. Returns the status. */
    enum runtime_status (*check)(const struct runtime_stacks *stacks);
};

#define RUNTIME_DECLARATION(X, ID, prefix, ...) extern const struct runtime prefix##_runtime;
RUNTIMES(RUNTIME_DECLARATION, )

/* NULL for RUNTIME_NONE. */
extern const struct runtime *const runtimes[RUNTIME_COUNT];
extern const struct runtime_words runtime_words[RUNTIME_COUNT];

/* The runtime whose `program_name` ends the path, or RUNTIME_NONE. The path may be NULL. */
enum runtime_id runtime_of_program(const char *path);

/* The mapping of a native frame, or NULL. */
static inline const struct mapping *runtime_stacks_mapping(const struct runtime_stacks *stacks,
                                                           size_t index)
{
    return address_space_find(stacks->space, stacks->native[index].address, stacks->time);
}

static inline bool runtime_stacks_is_generated(const struct runtime_stacks *stacks, size_t index)
{
    const struct mapping *mapping = runtime_stacks_mapping(stacks, index);

    return mapping && !mapping->file;
}

/* A native frame's address, as a place in the runtime's file. */
static inline uint64_t runtime_stacks_place(const struct runtime_stacks *stacks, size_t index)
{
    return stacks->native[index].address - stacks->attachment->bias;
}

/* Whether a native frame is in code from the runtime's own JIT. */
static inline bool runtime_stacks_is_jit(const struct runtime_stacks *stacks, size_t index)
{
    return index + 1 < stacks->native_count &&
           loop_hints_calls_jit(&stacks->attachment->facts.hints,
                                runtime_stacks_place(stacks, index + 1), JIT_TRY_LIMIT) &&
           runtime_stacks_is_generated(stacks, index);
}

/* Whether an anchor lies in a native frame. The last holds none, since its extent is not known. */
static inline bool runtime_stacks_holds(const struct runtime_stacks *stacks, size_t index,
                                        uint64_t anchor)
{
    return index + 1 < stacks->native_count && anchor >= stacks->native[index].stack_pointer &&
           anchor < stacks->native[index + 1].stack_pointer;
}

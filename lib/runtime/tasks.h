/*
 * The interface for reading a process's suspended tasks, such as goroutines, for the type `await`.
 * Only an inspector uses it. The process keeps running, so its bytes may be torn as well as
 * hostile.
 *
 * The collector asks for a reading several times a second. A reader finds the tasks that are
 * suspended at that moment, or a random sample of them, and says how many tasks each one stands
 * for. The collector multiplies that weight by the time between readings.
 */
#pragma once

#include "lib/base/hash/string_table.h"
#include "lib/profile/causes.h"
#include "lib/runtime/frames.h"
#include "lib/runtime/remote.h"
#include "lib/runtime/task_answer.h"

struct unwind_source;

/* The file that holds the runtime, as one process has mapped it. It is valid for one call. */
struct task_program {
    const struct unwind_source *source;
    /* As runtime_recognise finds them. A place in the facts, plus the bias, is an address. */
    const struct runtime_facts *facts;
    uint64_t bias;
    /* What getpid() returns in the process. */
    uint64_t own_pid;
};

struct task_frame {
    /* For native code: an address within the call, which the namer names. The rest is then 0. */
    uint64_t address;
    /* UTF-8. They are copied, and cut to TASK_TEXT_LIMIT bytes. */
    const char *name;
    const char *file;
    uint32_t first_line;
    uint32_t line;
};

/* One reading of one process. Use it through the functions below. */
struct task_reading {
    /* How many tasks, or slots that may hold one, to look at. It is at least 1. */
    uint32_t budget;
    uint64_t random_state;

    /* The task that is being read. */
    VECTOR(struct answered_frame) frames;
    bool is_cut_short;

    struct string_table strings;
    struct buffer tasks;
    struct task_answer totals;
};

enum task_state {
    /* The slot is empty, or its task is running, ready to run, finished or the runtime's own. */
    TASK_ABSENT,
    TASK_SUSPENDED,
    /* It was suspended, but changed while it was read, or makes no sense. */
    TASK_TORN,
};

/*
 * Reads one slot. For a suspended task, it calls task_add_frame for each frame and sets the cause.
 * It then confirms, after remote_forget, that the task has not changed in the meantime.
 */
typedef enum task_state task_slot_reader(void *context, struct task_reading *reading, uint64_t slot,
                                         enum wait_cause *cause);

struct task_reader {
    /* For messages, as in "asyncio tasks" and "CPython 3.11 to 3.15". */
    const char *noun;
    const char *supported_versions;

    /*
     * `notes` is what the reader keeps about one process. It may be destroyed between any two
     * readings. This returns NULL if the build is not supported, and the user is then told once.
     */
    void *(*create_notes)(const struct task_program *program);
    void (*destroy_notes)(void *notes);
    size_t (*measure_notes)(const void *notes);

    /* Its cost must depend on the budget, and not on how many tasks there are. */
    enum task_result (*read)(void *notes, const struct task_program *program, struct remote *remote,
                             struct task_reading *reading);
};

void task_reading_init(struct task_reading *reading, uint32_t budget, uint64_t seed);
void task_reading_deinit(struct task_reading *reading);

/* Uniform, and below the limit, which must not be 0. */
uint64_t task_random(struct task_reading *reading, uint64_t limit);

/*
 * For tasks in an array or a hash table. Reads `budget` of the slots, or all if there are no more.
 * Each slot is equally likely to be read, so the weights are unbiased.
 */
void task_sample_slots(struct task_reading *reading, uint64_t slot_count, uint32_t budget,
                       task_slot_reader *read_slot, void *context);

/*
 * For a reader that chooses its own sample. The weight is 1 over the chance that the slot had of
 * being chosen. A torn slot is tried again, and if that gives no stack, it is counted as lost.
 */
void task_read_slot(struct task_reading *reading, uint64_t slot, double weight,
                    task_slot_reader *read_slot, void *context);

/*
 * Leaf first. Beyond TASK_FRAME_LIMIT frames it returns false, and the task is marked as truncated.
 */
bool task_add_frame(struct task_reading *reading, struct task_frame frame);

/* Appends the answer that task_answer.h describes. */
void task_reading_encode(const struct task_reading *reading, struct buffer *answer);

/* A reading of a process's suspended tasks, as an inspector sends it. tasks.h makes one. */
#pragma once

#include <stdint.h>

#include "lib/runtime/frames.h"

#define TASK_FRAME_LIMIT 256
#define TASK_TEXT_LIMIT 1024
/* The most slots that one reading looks at. */
#define TASK_BUDGET_LIMIT 256
/* What an answer may hold. A reader may take a sample of each of several lists. */
#define TASK_ANSWER_LIMIT (16 * TASK_BUDGET_LIMIT)
#define TASK_STRING_LIMIT (1U << 20)
/* No process has more tasks, so a reading that claims more is torn. */
#define TASK_COUNT_LIMIT (1U << 24)
/* The weight of a task that stands only for itself. */
#define TASK_WEIGHT_UNIT 65536

enum task_result {
    TASKS_READ,
    /* It has no tasks yet, as before it imports asyncio. It is read less often until it has. */
    TASKS_NONE,
    /* The list of tasks changed while it was read, or is unreadable. The reading is counted as
     * lost. */
    TASKS_TORN,
    /* This build's tasks cannot be read. Strings 1 and 2 are the reader's noun and versions. */
    TASKS_UNSUPPORTED,
    /* The file holds no runtime that has tasks. A reader does not return this. */
    TASKS_NO_RUNTIME,
    TASK_RESULT_COUNT,
};

/* Followed by the strings, which are numbered from 0, and then by each answered_task. */
struct task_answer {
    /* An enum task_result, and the enum runtime_id of the frames that have names. */
    uint32_t result;
    uint32_t runtime;
    uint32_t string_count;
    uint32_t task_count;
    uint64_t torn_count;
    uint64_t torn_weight;
    /* The CPU time that the reading took. */
    uint64_t cost;
};

/* Followed by its frames, leaf first. */
struct answered_task {
    uint64_t weight;
    uint32_t frame_count;
    /* An enum wait_cause. */
    uint16_t cause;
    uint16_t is_cut_short;
};

/* As in struct task_frame, with the numbers of strings. */
struct answered_frame {
    uint64_t address;
    uint32_t name;
    uint32_t file;
    uint32_t first_line;
    uint32_t line;
};

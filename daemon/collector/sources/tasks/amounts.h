/* Validates an inspector's reading of a process's tasks, and adds it to a slice. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/tasks/watched.h"
#include "lib/runtime/task_answer.h"

/* It borrows the message's bytes. */
struct task_amounts {
    struct task_answer answer;
    VECTOR(const char *) strings;
    struct cursor tasks;
};

/* Returns whether all of it makes sense. */
bool task_amounts_parse(struct cursor body, struct task_amounts *amounts);
void task_amounts_deinit(struct task_amounts *amounts);

/* Each task counts for the whole of the process's span, in the slice that it holds. */
void task_amounts_add(const struct task_amounts *amounts, const struct recorder *recorder,
                      const struct watched *watched);

/* The job in which the unwinder describes the code of a stack's stepped frames. */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/stacks.h"

/* Whether some of that code has yet to be described. */
bool code_job_is_needed(const struct functions *functions, struct stacks *stacks);

/* The process's memory must be open. */
int code_job_send(struct inspector_client *client, struct lookups *lookups,
                  const struct functions *functions, struct stacks *stacks);

/* Fails if the answer makes no sense. */
int code_job_take_answer(struct functions *functions, struct stacks *stacks, struct cursor answer);

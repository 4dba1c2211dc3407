/*
 * Tells waiting for work from waiting during work. docs/profiles/tables.md gives the rule. A wait
 * that the rule does not recognize counts as real.
 */
#pragma once

#include "lib/profile/waits/wait.h"

#define WAITING_FOR_WORK "waiting for work"

/* If the reader's latest wait is idle, returns the call that shows it. Otherwise NULL. */
const struct wait_call *wait_find_idle_call(struct wait_reader *reader, const struct wait *wait);

/* The same for any total. It reads the stack only if the labels allow the total to be idle. */
bool wait_total_is_idle(struct wait_reader *reader, const struct profile_total *total);

/* Whether an idle thread is a scheduler's, whose tasks may have real waits that only `await` shows.
 */
bool wait_runs_tasks(const struct profile *profile, const struct wait *wait,
                     const struct wait_call *idle_call);

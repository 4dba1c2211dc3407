/*
 * Lends CUPTI buffers, and passes on what it records in them. CUPTI does that on any thread. These
 * functions take one caller at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns CUPTI's result. */
int activity_start(void);

/* Takes even unfinished records, which are counted as untimed. */
void activity_stop(void);

void activity_flush(void);

/*
 * Another tool can take the buffers over, with no error. Call at each tick, with the number of
 * launches that are sure to bring a record.
 */
bool activity_is_taken(uint64_t launch_count, unsigned patience_in_ticks);

/* The same question with no time to wait, for just before stopping. It may force a flush. */
bool activity_is_still_ours(uint64_t launch_count);

/*
 * Lends activity buffers to CUPTI, and forwards the records that CUPTI writes in them. CUPTI may
 * request and return buffers on any thread. Only one thread at a time may call these functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call once, first. To do it again would take the records from a tool that has come since. */
int activity_register(void);

/* Whether this CUPTI can stop tracing, and start again, without harm. */
bool activity_can_restart(void);

/* Like activity_register, it returns CUPTI's result. */
int activity_start(void);

/* Flushes all. Unless CUPTI can restart, it leaves the tracing of kernels on. */
void activity_stop(void);

/* Work is wanted at first. Work that ends while it is not wanted is discarded. */
void activity_set_wanted(bool is_wanted);

void activity_flush(void);

/* Takes even unfinished records, which are counted as untimed. */
void activity_flush_all(void);

/* The same, but only if a buffer is on loan. */
void activity_recall_buffers(void);

/*
 * Another tool can take the buffers over, with no error. Call at each tick, with the number of
 * launches that are sure to bring a record.
 */
bool activity_is_taken(uint64_t launch_count, unsigned patience_in_ticks);

/* The same question with no time to wait, for just before stopping. It may force a flush. */
bool activity_is_still_ours(uint64_t launch_count);

/* The same question after activity_stop, when there are no launches to tell by. */
bool activity_was_taken_while_stopped(void);

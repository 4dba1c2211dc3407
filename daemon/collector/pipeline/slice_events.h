/*
 * Adds timeline events to a slice. They are discarded unless the front end asked for a timeline, so
 * a source may add its events without checking. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/slices.h"

/* With the sample's time, thread, CPU and value. */
struct trace_event timeline_event_of(const struct sample_record *record, enum trace_kind kind);

/* These three take a NULL slice, as for a time after the stop, and then do nothing. */
void timeline_add(struct slice *slice, const struct trace_event *event, const void *data,
                  size_t size);

/* Adds the total to the slice's profile, and an event that refers to it. */
void timeline_add_total(struct slice *slice, struct profile_total total, struct trace_event event,
                        const void *data, size_t size);

/* Adds a TRACE_LOST, which the event need not say. */
void timeline_add_lost(struct slice *slice, struct trace_event event, enum loss_reason reason);

/*
 * For events whose total is not known yet. Each joins a chain, which is 0 while it is empty, and
 * must be given its total before the slice is sealed.
 */
void timeline_add_waiting(struct slice *slice, uint32_t *chain, struct trace_event event,
                          const void *data, size_t size);
void timeline_give_total(struct slice *slice, uint32_t chain, uint32_t total);

/*
 * Runs all the sources that the request asks for, by forwarding each call to those that it
 * concerns. pipeline/source.h says what each call is for. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

struct running_source {
    const struct source *source;
    void *state;
};

/* A zeroed one has none. */
struct sources {
    VECTOR_FIELDS(struct running_source);
    const struct source_parts *parts;
};

/* Borrows the parts. */
int sources_configure(struct sources *sources, const struct source_parts *parts);
int sources_attach(struct sources *sources);
struct cpu_observer sources_cpu_observer(struct sources *sources);
struct sample_observer sources_sample_observer(struct sources *sources);
void sources_set_period(struct sources *sources, uint64_t period);
void sources_start(struct sources *sources);

/* Takes a record from the ring. */
void sources_accept(struct sources *sources, enum record_type type, struct cursor *bytes);

void sources_take(struct sources *sources, const struct turn *turn);
void sources_advance(struct sources *sources, const struct turn *turn);
uint64_t sources_settle(struct sources *sources, const struct turn *turn);
uint64_t sources_deadline(const struct sources *sources);

/* There is always one, since the source of `await` runs even if it has not been asked for. */
struct inspector_client *sources_client(const struct sources *sources);
void sources_describe(const struct sources *sources, struct collector_status *status);
void sources_conclude(struct sources *sources);
void sources_stop(struct sources *sources);

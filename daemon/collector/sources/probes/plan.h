/*
 * The plan is the list of sites that the user's probes resolve to, whether or not they are attached
 * yet. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "lib/probe/mistake.h"
#include "lib/probe/parameters.h"

struct planned_site {
    struct probe_site site;
    char names[PROBE_ARGUMENT_LIMIT][PROBE_NAME_SIZE];

    /* In user code. The descriptor is borrowed, and lasts until the site is attached. */
    int file;
    uint64_t offset;
    uint64_t semaphore;
    uint16_t pushes;
    /* It is a jump out of its function, so the call goes on after it. */
    bool is_early;
    /* Of a tracepoint. */
    uint32_t event_id;
};

struct probe_plan {
    const struct request *request;
    VECTOR(struct planned_site) sites;

    /* Of the probe that is being planned: those of its earlier end, and the most so far. */
    struct probe_names earlier_names;
    struct probe_names names;
};

/* One end of one probe. */
struct probe_end {
    const struct probe_definition *definition;
    const struct probe_point *point;
    uint8_t probe;
    uint8_t number;
};

struct probe_end probe_end_of(const struct request *request, size_t probe, size_t number);

/* Without a timeline, a span's end that adds nothing to the profile is left out. */
bool probe_end_is_needed(const struct request *request, struct probe_end end);

/* Without a timeline, every hit does. */
bool probe_end_takes_stack(const struct request *request, struct probe_end end);

/* Takes a site that says only where it is, and adds the rest. Shows any mistake. */
int probe_plan_add(struct probe_plan *plan, struct probe_end end, struct planned_site site,
                   const struct probe_parameters *parameters);

void probe_plan_begin_end(struct probe_plan *plan, struct probe_end end);

/* Call after a probe's last end, with the index of its first site. Shows any mistake. */
int probe_plan_finish_probe(struct probe_plan *plan, const struct probe_definition *definition,
                            size_t first);

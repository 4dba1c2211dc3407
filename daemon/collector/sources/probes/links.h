/* Attaches BPF programs to probe sites, and owns the resulting descriptors. Main thread only. */
#pragma once

#include "daemon/collector/kernel/tracefs.h"
#include "daemon/collector/sources/probes/plan.h"

struct probe_links {
    /* Owned: perf events and BPF links. */
    VECTOR(int) descriptors;

    /*
     * Two tasks that have inherited the same events may trade them at a switch, and the exit of one
     * then takes away the other's breakpoints. Where the kernel cannot be told not to, these are
     * the trace events at risk.
     */
    VECTOR(int) tradable;
};

/* Borrowed, in the order in which they are to run. Only a site in user code has two. */
struct site_programs {
    int descriptors[2];
    size_t count;
};

/*
 * A breakpoint is put only in the processes of `pids` and in their later children, or with NULL in
 * every process that maps the file. Shows any failure.
 */
int probe_links_attach(struct probe_links *links, struct tracefs *tracefs, struct probe_end end,
                       const struct planned_site *site, uint32_t index,
                       const struct site_programs *programs, const struct number_list *pids);

/* Puts those that are at risk in every process that maps their files. */
void probe_links_widen(struct probe_links *links);

void probe_links_deinit(struct probe_links *links);

/* Attaches programs to sites. Main thread only. */
#pragma once

#include "daemon/collector/probe_plan.h"
#include "daemon/collector/tracefs.h"

struct probe_links {
    /* Owned: perf events and BPF links. */
    VECTOR(int) descriptors;
};

/*
 * A breakpoint is put only in the processes of `pids` and in their later children, or with NULL in
 * every process that maps the file. Shows any failure.
 */
int probe_links_attach(struct probe_links *links, struct tracefs *tracefs, struct probe_end end,
                       const struct planned_site *site, uint32_t index, int program,
                       const struct number_list *pids);

void probe_links_deinit(struct probe_links *links);

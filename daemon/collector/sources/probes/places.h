/* Lists the programs and libraries in which to search for what a probe names. Main thread only. */
#pragma once

#include "daemon/collector/sources/probes/files.h"
#include "daemon/collector/sources/probes/plan.h"

struct probe_places {
    /* The programs of the targets, or what `path:` names. */
    struct probe_file_list first;
    /* For when none of those has it. */
    struct probe_file_list libraries;
};

/* Takes the targets that are running. Shows why if it finds none. */
int probe_places_find(struct probe_places *places, struct probe_files *files,
                      const struct request *request, const struct number_list *pids,
                      struct probe_end end);
void probe_places_deinit(struct probe_places *places);

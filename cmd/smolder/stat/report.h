/* Writes the results of `smolder stat`, as a table or as JSON. */
#pragma once

#include "lib/capture/capture.h"

struct stat_report {
    const struct event_set *events;
    uint64_t duration;
    uint64_t missed_switches;
    struct task_counts total;

    bool is_per_pid;
    bool is_list_full;
    struct process_count_list processes;
};

void stat_report_write_table(const struct stat_report *report, struct buffer *output);
void stat_report_write_json(const struct stat_report *report, struct buffer *output);

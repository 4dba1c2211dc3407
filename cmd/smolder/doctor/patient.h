/*
 * What `smolder doctor -p` reads about its process from /proc, before it gives up root. It opens
 * the process's files for the inspectors, and reads none of them.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/capture/appraisal.h"

/* Each takes a descriptor. */
#define PATIENT_FILE_LIMIT 800

/* The collector and the namer use a perf map only on these conditions. */
enum perf_map_state {
    PERF_MAP_ABSENT,
    PERF_MAP_OF_OTHER_USER,
    PERF_MAP_OLDER_THAN_PROCESS,
    PERF_MAP_USABLE,
};

struct patient {
    uint32_t pid;
    /* As its own namespace has it, which is the one in its perf map's name. */
    uint32_t own_pid;
    char name[32];
    bool has_own_root;
    /* NULL if it is not known. */
    char *program;
    /* Each ends with a zero byte. */
    struct buffer arguments;

    /* Those that it maps as code. */
    struct appraised_files files;
    bool has_more_files;
    uint64_t generated_size;
    enum perf_map_state perf_map;
};

/* Logs any failure. The patient needs freeing even then. */
int patient_init(struct patient *patient, uint32_t pid);
void patient_deinit(struct patient *patient);

bool patient_has_argument(const struct patient *patient, const char *argument);

/* What to sample, and the option setters that both front ends fill it with. */
#pragma once

#include "lib/base/units.h"

#define USER_LABEL_LIMIT 16

struct user_label {
    char *key;
    const char *value;
};

struct user_labels {
    VECTOR_FIELDS(struct user_label);
};

/* With no pids, image or cgroup, every process that the collector can see. */
struct capture_settings {
    uint32_t rate;
    struct number_list pids;
    const char *image;
    const char *cgroup;
    /* Empty for all. */
    struct number_list cpus;
    struct user_labels labels;
};

void capture_settings_deinit(struct capture_settings *settings);

/* Each takes a pointer to its member, as option_spec describes. */
const char *capture_set_rate_option(void *rate, const char *value);
const char *capture_set_pids_option(void *pids, const char *value);
const char *capture_set_cpus_option(void *cpus, const char *value);
const char *capture_set_label_option(void *labels, const char *value);

/* Checks a list of profile types. There is only one so far, so nothing needs to be stored. */
const char *capture_check_types_option(void *unused, const char *value);

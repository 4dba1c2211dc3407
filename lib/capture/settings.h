/* The settings that say what to sample, and the option setters that smolder and smolderd share. */
#pragma once

#include "lib/base/input/options.h"
#include "lib/base/input/units.h"
#include "lib/capture/debuginfod.h"
#include "lib/event/set.h"
#include "lib/probe/list.h"
#include "lib/profile/derived/types.h"

#define USER_LABEL_LIMIT 16
#define CAPTURE_LISTED_TYPE(ID, type, ...) type ", "
#define CAPTURE_TYPE_NAMES STREAMS(CAPTURE_LISTED_TYPE) "or " PROFILE_TYPE_WALL

/* The section of --help that explains each type. */
#define CAPTURE_TYPE_HELP(ID, type, unit, source, captures, follows_rate, needs, help) \
    "  " type ": " help "\n"
#define CAPTURE_WALL_HELP "  " PROFILE_TYPE_WALL ": elapsed time, which is cpu and offcpu together"
#define CAPTURE_TYPES_HELP "Types:\n" STREAMS(CAPTURE_TYPE_HELP) CAPTURE_WALL_HELP

struct appraised_files;

struct user_label {
    char *key;
    char *value;
};

struct user_labels {
    VECTOR_FIELDS(struct user_label);
};

/* With no pids, image or cgroup, every process that the collector can see. */
struct capture_settings {
    /* What a profile can be had of. The sampled events join it in capture_settings_finish. */
    struct profile_types types;
    struct event_set events;
    /* Whether slices are to bring each process's counts. */
    bool takes_counts;
    /* Whether they are to bring events, and which of those that are dearer. */
    bool takes_timeline;
    bool takes_every_wait;
    bool takes_interrupts;
    bool takes_queued_work;
    /* As they were given, and what capture_settings_finish makes of them. Never the daemon's. */
    VECTOR(const char *) probe_options;
    struct probe_list probes;

    uint32_t rate;
    /* 0 for the usual. */
    uint64_t window;
    /* Whether a slice with little in it may last up to LONGEST_SLICE_SECONDS, which is cheaper. */
    bool lets_slices_grow;
    /* Whether the inspectors share 512 MiB, rather than having 1 GiB each. */
    bool bounds_inspectors;
    struct number_list pids;
    /* The one pid is a command that has yet to be executed. */
    bool awaits_exec;
    /* Its name, for finding what to probe. */
    const char *program;
    const char *image;
    const char *cgroup;
    /* Empty for all. */
    struct number_list cpus;
    struct user_labels labels;
    /* Here each value is the name of an environment variable. */
    struct user_labels variable_labels;

    /* How long each slice may wait for DWARF, and whether also for downloads. */
    uint64_t debug_patience;
    bool waits_for_downloads;
    struct debuginfod_urls debuginfod_urls;
    /* NULL for the front end's default. */
    const char *debuginfod_cache;
    uint64_t debuginfod_cache_size;
    /* Unless NULL, capture_next fills in their results. See appraisal.h. */
    struct appraised_files *appraised_files;
};

/* The keys that no user's label may have. It ends with NULL. */
extern const char *const capture_own_label_keys[];

bool capture_has_user_label(const struct capture_settings *settings, const char *key);

void user_labels_deinit(struct user_labels *labels);
void capture_settings_deinit(struct capture_settings *settings);

/* Call after the options. Adds the events' and the probes' types, and DEBUGINFOD_URLS unless a URL
 * was given. Logs any failure. */
int capture_settings_finish(struct capture_settings *settings);

/* Whether a profile of this type can be made from what is being sampled. */
bool capture_settings_provides(const struct capture_settings *settings, const char *type);

/* Each takes a pointer to its member, as option_spec describes. */
const char *capture_set_types_option(void *types, const char *value);
const char *capture_set_rate_option(void *rate, const char *value);
const char *capture_set_pids_option(void *pids, const char *value);
const char *capture_set_cpus_option(void *cpus, const char *value);
const char *capture_set_url_option(void *urls, const char *value);
const char *capture_set_size_option(void *size, const char *value);

/* These take a pointer to the whole settings. */
const char *capture_set_probe_option(void *settings, const char *value);
const char *capture_set_label_option(void *settings, const char *value);
const char *capture_set_variable_label_option(void *settings, const char *value);

/* The options that mean the same in every front end, given where its capture_settings lie. */
/* clang-format off */
#define CAPTURE_MEMBER(place, name) (place) + offsetof(struct capture_settings, name)
#define CAPTURE_NAMING_OPTIONS(place) \
    {"label", 0, "KEY=VALUE", "add a label to every sample; may be repeated", \
     capture_set_label_option, NULL, place, OPTION_REPEATS | OPTION_RELOADS}, \
    {"env-label", 0, "VARIABLE=KEY", \
     "copy an environment variable into a label; may be repeated", \
     capture_set_variable_label_option, NULL, place, OPTION_REPEATS}, \
    {"debuginfod-url", 0, "URL", "fetch debug files from this server (default $DEBUGINFOD_URLS)", \
     capture_set_url_option, NULL, CAPTURE_MEMBER(place, debuginfod_urls), \
     OPTION_REPEATS | OPTION_IS_PRIVATE}, \
    {"debuginfod-cache", 0, "DIR", "cache fetched debug files in this directory", \
     options_set_text, NULL, CAPTURE_MEMBER(place, debuginfod_cache)}, \
    {"debuginfod-cache-size", 0, "SIZE", "the size limit of the cache of debug files", \
     capture_set_size_option, "1GiB", CAPTURE_MEMBER(place, debuginfod_cache_size)}
/* clang-format on */

#include "lib/capture/settings.h"

#include <ctype.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/ipc/collector_messages.h"
#include "lib/probe/mistake.h"
#include "lib/profile/profile.h"

#define LABEL_KEY_LIMIT 128
#define LABEL_VALUE_LIMIT 1024
#define URL_LIMIT 2048

void user_labels_deinit(struct user_labels *labels)
{
    vector_for_each(labels, label) {
        free(label->key);
        free(label->value);
    }
    vector_deinit(labels);
}

void capture_settings_deinit(struct capture_settings *settings)
{
    user_labels_deinit(&settings->labels);
    user_labels_deinit(&settings->variable_labels);
    vector_for_each(&settings->debuginfod_urls, url)
        free(*url);
    vector_deinit(&settings->debuginfod_urls);
    vector_deinit(&settings->probe_options);
    probe_list_deinit(&settings->probes);
    vector_deinit(&settings->pids);
    vector_deinit(&settings->cpus);
}

static int read_environment(struct capture_settings *settings)
{
    const char *variable = getenv("DEBUGINFOD_URLS");
    AUTO_FREE char *urls =
        memory_copy_string(variable && settings->debuginfod_urls.count == 0 ? variable : "");

    for (char *rest = urls, *url; (url = strsep(&rest, " \t\n"));) {
        /* elfutils also takes settings here, such as ima:enforcing. */
        bool is_url = *url && !text_starts_with(url, "ima:");
        const char *expected =
            is_url ? capture_set_url_option(&settings->debuginfod_urls, url) : NULL;

        if (expected)
            return log_error(-EINVAL, "DEBUGINFOD_URLS: expected %s; fix it, or unset it",
                             expected);
    }
    return 0;
}

static bool is_type_taken(const struct capture_settings *settings, const char *type)
{
    vector_for_each(&settings->probes, probe) {
        if (profile_type_equals(probe->type, type))
            return true;
    }
    return profile_type_is_built_in(type) || profile_types_has(&settings->types, type) ||
           strcmp(profile_type_unit(type), PROFILE_UNIT_COUNT) != 0;
}

/* It becomes a part of files' names, and a column that pprof's readers must take. */
static void choose_type(const struct capture_settings *settings, struct probe_definition *probe)
{
    bool has_plain_name = probe->name_at && !strchr(probe->name, '{');
    char stem[PROBE_NAME_SIZE - 8] = "";
    char type[PROBE_NAME_SIZE];
    size_t length = 0;

    for (const char *letter = has_plain_name ? probe->name : probe->ends[0].name;
         *letter && length + 1 < sizeof(stem); letter++) {
        if (isalnum((unsigned char)*letter))
            stem[length++] = *letter;
        else if (length > 0 && stem[length - 1] != '_')
            stem[length++] = '_';
    }
    if (length > 0 && stem[length - 1] == '_')
        stem[length - 1] = '\0';

    snprintf(type, sizeof(type), "%s", *stem ? stem : "probe");
    for (uint8_t number = 2; is_type_taken(settings, type); number++)
        snprintf(type, sizeof(type), "%s_%u", *stem ? stem : "probe", number);
    memcpy(probe->type, type, sizeof(type));
}

static int add_probes(struct capture_settings *settings)
{
    vector_for_each(&settings->probe_options, option) {
        if (!probe_list_add_option(&settings->probes, *option))
            return -EINVAL;
    }

    vector_for_each(&settings->probes, probe) {
        if (settings->takes_timeline && !probe->ends[0].takes_stack && !probe->ends[1].takes_stack)
            continue;

        choose_type(settings, probe);
        if (!settings->takes_timeline && profile_types_add(&settings->types, probe->type))
            return probe_error(
                -EINVAL, probe, 0,
                "a recording can have at most %d types, and each probe counts as one",
                PROFILE_TYPE_LIMIT);
    }
    return 0;
}

int capture_settings_finish(struct capture_settings *settings)
{
    for (size_t i = 0; i < settings->events.count; i++) {
        const struct event *event = &settings->events.events[i];

        if (event->is_sampled && (profile_type_is_built_in(event->name) ||
                                  profile_types_add(&settings->types, event->name)))
            return log_error(-EINVAL, "--event: the name %s is taken; choose another", event->name);
    }
    event_set_add_usual_ratios(&settings->events);
    return add_probes(settings) ? -EINVAL : read_environment(settings);
}

bool capture_settings_provides(const struct capture_settings *settings, const char *type)
{
    const struct profile_types *types = &settings->types;

    if (strcmp(type, PROFILE_TYPE_WALL) == 0)
        return profile_types_need(types, PROFILE_TYPE_CPU) &&
               profile_types_need(types, PROFILE_TYPE_OFFCPU);

    /* With these two, all that it is made from is there already. */
    if (strcmp(type, PROFILE_TYPE_GPU_IDLE) == 0 && profile_types_need(types, PROFILE_TYPE_GPU) &&
        profile_types_need(types, PROFILE_TYPE_OFFCPU))
        return true;
    return profile_types_need(types, type);
}

const char *capture_set_types_option(void *member, const char *value)
{
    struct profile_types *types = member;
    bool is_valid = profile_types_add_list(types, value) == 0;

    for (size_t i = 0; i < types->count; i++)
        is_valid &= profile_type_is_built_in(types->names[i]);
    return is_valid ? NULL
                    : CAPTURE_TYPE_NAMES
               ", with commas between them (for a perf event, use --event)";
}

const char *capture_set_url_option(void *member, const char *value)
{
    struct debuginfod_urls *urls = member;
    size_t length = strlen(value);

    if (!(text_starts_with(value, "http://") || text_starts_with(value, "https://")) ||
        length > URL_LIMIT)
        return "an http:// or https:// URL of up to " STRINGIFY(URL_LIMIT) " bytes";
    if (strstr(value, TEXT_HIDDEN_CREDENTIALS))
        return "the user and password in place of the * that --print-config writes";
    if (urls->count == DEBUGINFOD_URL_LIMIT)
        return "at most " STRINGIFY(DEBUGINFOD_URL_LIMIT) " URLs";

    vector_push(urls, memory_format("%.*s", (int)length - text_ends_with(value, "/"), value));
    return NULL;
}

const char *capture_set_size_option(void *size, const char *value)
{
    return units_parse_size(value, 4096, 1ULL << 50, size)
               ? "a size of at least 4K, such as 64M or 1GiB"
               : NULL;
}

const char *capture_set_rate_option(void *rate, const char *value)
{
    uint64_t number;

    if (units_parse_number(value, 1, SAMPLE_RATE_LIMIT, &number))
        return "samples per second, from 1 to " STRINGIFY(SAMPLE_RATE_LIMIT);

    *(uint32_t *)rate = (uint32_t)number;
    return NULL;
}

const char *capture_set_pids_option(void *pids, const char *value)
{
    if (units_parse_list(value, 1, INT32_MAX, pids))
        return "up to " STRINGIFY(NUMBER_LIST_LIMIT) " pids, such as 1234,5678";
    return NULL;
}

const char *capture_set_cpus_option(void *cpus, const char *value)
{
    if (units_parse_list(value, 0, NUMBER_LIST_LIMIT - 1, cpus))
        return "CPU numbers, such as 0,10,60-65";
    return NULL;
}

static bool has_key(const struct user_labels *labels, const char *key)
{
    vector_for_each(labels, label) {
        if (strcmp(key, label->key) == 0)
            return true;
    }
    return false;
}

const char *const capture_own_label_keys[] = {
    "pid",          "tid",     "comm",  "thread", "exe",      "service", "cgroup",
    "container_id", "pod_uid", "state", "gpu",    "gpu_uuid", NULL,
};

bool capture_has_user_label(const struct capture_settings *settings, const char *key)
{
    return has_key(&settings->labels, key) || has_key(&settings->variable_labels, key);
}

static bool is_taken(const struct capture_settings *settings, const char *key)
{
    for (const char *const *own = capture_own_label_keys; *own; own++) {
        if (strcmp(key, *own) == 0)
            return true;
    }
    return capture_has_user_label(settings, key);
}

static bool is_valid_key(const char *key)
{
    for (const char *letter = key; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("_-.", *letter))
            return false;
    }
    return isalpha((unsigned char)*key) && strlen(key) <= LABEL_KEY_LIMIT;
}

static const char *add_label(const struct capture_settings *settings, struct user_labels *labels,
                             const char *key, const char *value)
{
    _Static_assert(USER_LABEL_LIMIT <= VARIABLE_LABEL_LIMIT, "the collector must take them all");

    if (labels->count == USER_LABEL_LIMIT)
        return "at most " STRINGIFY(USER_LABEL_LIMIT) " labels";
    if (!is_valid_key(key))
        return "a key that starts with a letter and has up to " STRINGIFY(
            LABEL_KEY_LIMIT) " letters, digits, '_', '-' and '.'";
    if (is_taken(settings, key))
        return "a key that neither smolder nor another label uses";

    vector_push(labels, (struct user_label){memory_copy_string(key), memory_copy_string(value)});
    return NULL;
}

const char *capture_set_probe_option(void *member, const char *value)
{
    struct capture_settings *settings = member;

    vector_push(&settings->probe_options, value);
    return NULL;
}

const char *capture_set_label_option(void *member, const char *value)
{
    struct capture_settings *settings = member;
    AUTO_FREE char *key = memory_format("%.*s", (int)strcspn(value, "="), value);
    const char *equals = value + strlen(key);

    if (!*equals || !equals[1] || strlen(equals + 1) > LABEL_VALUE_LIMIT)
        return "KEY=VALUE, with a value of 1 to " STRINGIFY(LABEL_VALUE_LIMIT) " bytes";
    return add_label(settings, &settings->labels, key, equals + 1);
}

const char *capture_set_variable_label_option(void *member, const char *value)
{
    struct capture_settings *settings = member;
    AUTO_FREE char *variable = memory_format("%.*s", (int)strcspn(value, "="), value);
    const char *equals = value + strlen(variable);

    if (!*equals || !*variable || strlen(variable) > LABEL_VALUE_LIMIT)
        return "VARIABLE=KEY, such as RANK=rank";
    return add_label(settings, &settings->variable_labels, equals + 1, variable);
}

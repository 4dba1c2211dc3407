#include "lib/capture/settings.h"

#include <ctype.h>

#include "lib/ipc/collector_messages.h"
#include "lib/profile/profile.h"

#define LABEL_KEY_LIMIT 128
#define LABEL_VALUE_LIMIT 1024

void capture_settings_deinit(struct capture_settings *settings)
{
    vector_for_each(&settings->labels, label)
        free(label->key);
    vector_deinit(&settings->labels);
    vector_deinit(&settings->pids);
    vector_deinit(&settings->cpus);
}

const char *capture_set_rate_option(void *rate, const char *value)
{
    uint64_t number;

    if (units_parse_number(value, 1, SAMPLE_RATE_LIMIT, &number))
        return "samples a second, from 1 to " STRINGIFY(SAMPLE_RATE_LIMIT);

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

static bool is_taken(const struct user_labels *labels, const char *key)
{
    static const char *const own_keys[] = {
        "pid",    "tid",          "comm",    "thread", "exe", "service",
        "cgroup", "container_id", "pod_uid", "state",  "gpu",
    };

    for (size_t i = 0; i < ARRAY_SIZE(own_keys); i++) {
        if (strcmp(key, own_keys[i]) == 0)
            return true;
    }
    vector_for_each(labels, label) {
        if (strcmp(key, label->key) == 0)
            return true;
    }
    return false;
}

static bool is_valid_key(const char *key)
{
    for (const char *letter = key; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("_-.", *letter))
            return false;
    }
    return isalpha((unsigned char)*key) && strlen(key) <= LABEL_KEY_LIMIT;
}

const char *capture_set_label_option(void *member, const char *value)
{
    struct user_labels *labels = member;
    const char *equals = strchr(value, '=');

    if (!equals || !equals[1] || strlen(equals + 1) > LABEL_VALUE_LIMIT)
        return "KEY=VALUE, with a value of 1 to " STRINGIFY(LABEL_VALUE_LIMIT) " bytes";
    if (labels->count == USER_LABEL_LIMIT)
        return "at most " STRINGIFY(USER_LABEL_LIMIT) " labels";

    AUTO_FREE char *key = memory_format("%.*s", (int)(equals - value), value);
    if (!is_valid_key(key))
        return "a key that starts with a letter and has up to " STRINGIFY(
            LABEL_KEY_LIMIT) " letters, digits, '_', '-' and '.'";
    if (is_taken(labels, key))
        return "a key that neither smolder nor another label uses";

    vector_push(labels, (struct user_label){TAKE(key), equals + 1});
    return NULL;
}

const char *capture_check_types_option(void *unused, const char *value)
{
    (void)unused;
    return strcmp(value, PROFILE_TYPE_CPU) == 0 ? NULL : "the profile type " PROFILE_TYPE_CPU;
}

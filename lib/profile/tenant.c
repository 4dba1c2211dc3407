#include "lib/profile/tenant.h"

#include <stdio.h>

#include "lib/base/text.h"

#define USER_SLICE "/user.slice/user-"

static const char *find_text(const struct profile *profile, uint32_t labels, const char *key)
{
    uint32_t text = profile_find_text(profile, labels, key);

    return text ? profile_string(profile, text) : NULL;
}

struct tenant_labels tenant_read_labels(const struct profile *profile, uint32_t labels)
{
    struct tenant_labels found = {
        .program = find_text(profile, labels, "service") ?: find_text(profile, labels, "comm"),
        .cgroup = find_text(profile, labels, "cgroup"),
        .container_id = find_text(profile, labels, "container_id"),
        .user = TENANT_NO_USER,
    };

    for (; labels; labels = profile->labels.items[labels].parent) {
        const struct profile_label *label = &profile->labels.items[labels];

        if (!label->text && strcmp(profile_string(profile, label->key), PROFILE_OWNER_KEY) == 0)
            found.user = label->number;
    }
    found.program = found.program ?: "unknown";
    return found;
}

/* The outermost service on a cgroup's path, since whatever lies below it may be its own work. */
static const char *find_service(const char *cgroup, int *length)
{
    const char *end = strstr(cgroup, ".service");
    const char *name = end;

    if (!end)
        return NULL;
    while (name > cgroup && name[-1] != '/')
        name--;
    *length = (int)MINIMUM((size_t)(end - name), strcspn(name, "@"));
    return name;
}

struct tenant_name tenant_name(const struct tenant_labels *labels)
{
    const char *cgroup = labels->cgroup ?: "";
    struct tenant_name name;
    const char *service;
    int length;

    if (text_starts_with(cgroup, USER_SLICE))
        snprintf(name.text, sizeof(name.text), "user %lu",
                 strtoul(cgroup + strlen(USER_SLICE), NULL, 10));
    else if (labels->container_id)
        snprintf(name.text, sizeof(name.text), "container %s", labels->container_id);
    else if ((service = find_service(cgroup, &length)))
        snprintf(name.text, sizeof(name.text), "%.*s.service", length, service);
    else if (labels->user != TENANT_NO_USER)
        snprintf(name.text, sizeof(name.text), "user %u", labels->user);
    else
        snprintf(name.text, sizeof(name.text), "unknown");
    return name;
}

bool tenant_is_thread_key(const char *key)
{
    return strcmp(key, "tid") == 0 || strcmp(key, "thread") == 0;
}

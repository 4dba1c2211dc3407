/*
 * Identifies the tenant that is charged for a total. A tenant is a system service, a container or a
 * user. It cannot gain extra shares by creating cgroups, processes or names. Its share is divided
 * among its programs, which are distinguished by the label `service`.
 */
#pragma once

#include "lib/profile/profile.h"

#define TENANT_NO_USER UINT32_MAX

/* The text of a label whose real value was left out to save room. */
#define TENANT_OTHER_VALUE "[other]"

/* Any of the texts may be NULL. */
struct tenant_labels {
    const char *program;
    const char *cgroup;
    const char *container_id;
    uint32_t user;
};

struct tenant_name {
    char text[128];
};

/* The texts last until a string is added to the profile. `program` is never NULL. */
struct tenant_labels tenant_read_labels(const struct profile *profile, uint32_t labels);

/* Such as "nginx.service", "container 3f9c..." or "user 1000". */
struct tenant_name tenant_name(const struct tenant_labels *labels);

bool tenant_is_thread_key(const char *key);

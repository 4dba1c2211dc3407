/* Drops root. Capabilities belong to a thread, so call these before starting any other thread. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>
#include <sys/types.h>

struct account {
    uid_t user;
    gid_t group;
};

#define ACCOUNT_NOBODY ((struct account){65534, 65534})

/* Fails with -ENOENT. */
int account_by_name(const char *name, struct account *account);

/* Whether we are root through sudo, and if so, who called it. */
bool account_of_sudo_caller(struct account *account);

/* Becomes the account for good, with its supplementary groups or with none. */
int privilege_become(struct account account, bool with_groups);

/* Gives up every capability but these, and any way of gaining more. */
int privilege_keep_only(const cap_value_t *kept, int count);

bool privilege_has(cap_value_t capability);

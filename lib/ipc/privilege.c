#include "lib/ipc/privilege.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "lib/base/input/units.h"

int account_by_name(const char *name, struct account *account)
{
    const struct passwd *entry = getpwnam(name);

    if (!entry)
        return -ENOENT;

    *account = (struct account){entry->pw_uid, entry->pw_gid};
    return 0;
}

static bool read_id(const char *variable, uint64_t *id)
{
    const char *text = getenv(variable);

    return text && units_parse_number(text, 0, UINT32_MAX - 1, id) == 0;
}

bool account_of_sudo_caller(struct account *account)
{
    uint64_t user;
    uint64_t group;

    if (geteuid() != 0 || !read_id("SUDO_UID", &user) || !read_id("SUDO_GID", &group) || user == 0)
        return false;

    *account = (struct account){(uid_t)user, (gid_t)group};
    return true;
}

int privilege_become(struct account account, bool with_groups)
{
    const struct passwd *entry = with_groups ? getpwuid(account.user) : NULL;

    if (entry ? initgroups(entry->pw_name, account.group) : setgroups(0, NULL))
        return -errno;
    if (setresgid(account.group, account.group, account.group) ||
        setresuid(account.user, account.user, account.user))
        return -errno;
    return 0;
}

int privilege_keep_only(const cap_value_t *kept, int count)
{
    cap_t wanted = cap_init();

    for (int i = 0; i < count; i++) {
        if (!privilege_has(kept[i]))
            continue;
        cap_set_flag(wanted, CAP_PERMITTED, 1, &kept[i], CAP_SET);
        cap_set_flag(wanted, CAP_EFFECTIVE, 1, &kept[i], CAP_SET);
    }

    int error = cap_set_proc(wanted) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -errno : 0;
    cap_free(wanted);
    return error;
}

bool privilege_has(cap_value_t capability)
{
    cap_flag_value_t value = CAP_CLEAR;
    cap_t current = cap_get_proc();

    cap_get_flag(current, capability, CAP_EFFECTIVE, &value);
    cap_free(current);
    return value == CAP_SET;
}

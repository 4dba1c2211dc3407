#include "daemon/collector/process/files/mounts.h"

#include "lib/base/clock.h"

/* A main thread may exit before the others, and one brief program is often followed by the next. */
#define GRACE (500 * MILLISECOND)

struct mount {
    uint64_t key;
    uint64_t used_at;
    /* By pid: references. */
    struct map users;
};

static void drop_mount(struct mounts *mounts, struct mount *mount)
{
    struct process *user;

    map_for_each(&mount->users, user)
        process_release(user);
    map_deinit(&mount->users);
    map_remove(&mounts->in_use, mount->key);
    free(mount);
}

void mounts_deinit(struct mounts *mounts)
{
    struct mount *mount;

    map_for_each(&mounts->in_use, mount)
        drop_mount(mounts, mount);
    map_deinit(&mounts->in_use);
}

void mounts_add_user(struct mounts *mounts, uint64_t key, struct process *process, uint64_t now)
{
    struct mount *mount = map_get(&mounts->in_use, key);

    if (!mount) {
        mount = NEW(struct mount);
        mount->key = key;
        map_set(&mounts->in_use, key, mount);
    }

    mount->used_at = now;
    if (process->until != FOREVER)
        return;

    process_retain(process);
    process_release(map_get(&mount->users, process->pid));
    map_set(&mount->users, process->pid, process);
}

bool mounts_is_in_use(const struct mounts *mounts, uint64_t key)
{
    return map_get(&mounts->in_use, key) != NULL;
}

void mounts_sweep(struct mounts *mounts, uint64_t now)
{
    struct mount *mount;
    struct process *user;

    map_for_each(&mounts->in_use, mount) {
        for (size_t position = 0; (user = map_next(&mount->users, &position));) {
            if (user->until != FOREVER || (user->has_exited && now > user->last_active + GRACE)) {
                map_remove(&mount->users, user->pid);
                process_release(user);
            }
        }
        if (mount->users.count == 0 && now > mount->used_at + GRACE)
            drop_mount(mounts, mount);
    }
}

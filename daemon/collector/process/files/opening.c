#include "daemon/collector/process/files/opening.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/cleanup.h"
#include "lib/base/hash/mix.h"
#include "lib/base/memory.h"
#include "lib/ipc/parcel.h"

/* Asks no server. The result is zeroed on failure. */
static struct statx look_at(int directory, const char *name)
{
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    struct statx status;

    return statx(directory, name, flags, STATX_INO | STATX_MNT_ID, &status) ? (struct statx){0}
                                                                            : status;
}

static bool is_same_directory(struct statx theirs, struct statx ours)
{
    return theirs.stx_ino == ours.stx_ino && theirs.stx_dev_major == ours.stx_dev_major &&
           theirs.stx_dev_minor == ours.stx_dev_minor;
}

/* A service with a mount namespace of its own has the host's root directory, as another mount. */
static bool is_hosts_root(int root)
{
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", root);
    char path[2];

    return is_same_directory(look_at(root, ""), look_at(AT_FDCWD, "/")) &&
           readlink(link, path, sizeof(path)) == 1;
}

/* In a namespace of its own, a tenant can mount anything on /usr. */
static bool is_hosts_usr(int root, uint64_t mount)
{
    struct statx ours = look_at(AT_FDCWD, "/usr");
    struct statx theirs = root < 0 ? ours : look_at(root, "usr");

    return mount == theirs.stx_mnt_id && is_same_directory(theirs, ours);
}

static uint64_t find_mount(const struct opening *opening)
{
    int root = opening->root;
    uint64_t of_root = look_at(root >= 0 ? root : AT_FDCWD, root >= 0 ? "" : "/").stx_mnt_id;
    uint64_t of_file = opening->is_copy ? of_root : look_at(opening->descriptor, "").stx_mnt_id;

    if ((root < 0 || is_hosts_root(root)) && (of_file == of_root || is_hosts_usr(root, of_file)))
        return 0;
    return hash_mix(hash_mix(0, of_root), of_file) | 1;
}

/* A FUSE server need not implement the call. */
static bool is_on_fuse(int descriptor)
{
    struct statfs file_system;

    return fstatfs(descriptor, &file_system) != 0 || file_system.f_type == FUSE_SUPER_MAGIC;
}

static void wrap(struct opening *opening, bool is_guarded)
{
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", opening->descriptor);
    AUTO_CLOSE int guard = is_guarded ? open(link, O_PATH | O_CLOEXEC) : -1;
    int parcel = parcel_wrap(opening->descriptor, guard);

    opening->is_parcel = parcel >= 0;
    if (opening->is_parcel) {
        close(opening->descriptor);
        opening->descriptor = parcel;
    }
}

void opening_complete(struct opening *opening, bool may_wrap)
{
    opening->mount = find_mount(opening);
    if (may_wrap && opening->mount && is_on_fuse(opening->descriptor))
        wrap(opening, true);
}

void opening_wrap(struct opening *opening)
{
    wrap(opening, is_on_fuse(opening->descriptor));
}

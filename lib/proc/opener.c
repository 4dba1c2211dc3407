#include "lib/proc/opener.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "lib/base/clock.h"
#include "lib/base/macros.h"
#include "lib/proc/maps.h"

/* How far ahead of ours the clock of a file server may be. */
#define CLOCK_TOLERANCE (2 * SECOND)

/*
 * Takes over an O_PATH descriptor, or the failure to get one. Opening a device or a pipe can have
 * effects or block, so the kind is checked first.
 */
static int reopen(int path_descriptor, int access)
{
    AUTO_CLOSE int located = path_descriptor;
    struct stat status;
    char path[32];

    if (located < 0 || fstat(located, &status))
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;

    /* O_NONBLOCK, so as not to wait for the holder of a lease. */
    snprintf(path, sizeof(path), "/proc/self/fd/%d", located);
    int descriptor = open(path, access | O_CLOEXEC | O_NONBLOCK);
    return descriptor < 0 ? -errno : descriptor;
}

int opener_open_root(uint32_t task)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%u/root", task);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return root < 0 ? -errno : root;
}

int opener_open_foreign_root(const struct mapped_file_query *query)
{
    AUTO_CLOSE int root = opener_open_root(query->tid);
    struct statx theirs;
    struct statx ours;

    if (root < 0)
        root = opener_open_root(query->parent_pid);
    if (root < 0 ||
        statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &theirs) ||
        statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours))
        return -ENOENT;

    bool is_ours = theirs.stx_mnt_id == ours.stx_mnt_id && theirs.stx_ino == ours.stx_ino;
    return is_ours ? -ENOENT : TAKE_DESCRIPTOR(root);
}

int opener_open_own(const char *path)
{
    return reopen(open(path, O_PATH | O_CLOEXEC), O_RDONLY);
}

int opener_open_in_root(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };

    return reopen((int)syscall(SYS_openat2, root, path, &how, sizeof(how)), O_RDONLY);
}

/* A time in the future is from before the clock was set back, or from another machine's clock. */
static bool is_since_use(struct timespec file_time, const struct mapped_file_query *query)
{
    uint64_t time = clock_from_timespec(file_time);

    return time > query->used_at && time <= clock_read(CLOCK_REALTIME) + CLOCK_TOLERANCE;
}

/*
 * On overlayfs and btrfs, stat gives other numbers than a mapping does. Mapping the file ourselves
 * gives numbers from the same source as the query's.
 */
static bool is_queried_file(int descriptor, const struct mapped_file_query *query)
{
    struct stat status;

    if (fstat(descriptor, &status))
        return false;

    /* Written since. Either time alone would also be true of a deleted file, or of a set date. */
    if (clock_from_timespec(status.st_mtim) > query->used_at && is_since_use(status.st_ctim, query))
        return false;
    if (status.st_dev == query->device && status.st_ino == query->inode)
        return true;

    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    if (page == MAP_FAILED)
        return false;

    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    maps_reader_init(&maps, (uint32_t)getpid());
    bool is_found = maps_find(&maps, (uintptr_t)page, &entry);
    munmap(page, 1);
    return is_found && entry.device == query->device && entry.inode == query->inode;
}

/* Returns an O_PATH descriptor, or fails as open does. */
static int locate_range(uint32_t task, uint64_t begin, uint64_t end)
{
    char path[80];

    snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, task, begin, end);
    return open(path, O_PATH | O_CLOEXEC);
}

int opener_open_located(int located, const struct mapped_file_query *query)
{
    AUTO_CLOSE int descriptor = reopen(located, O_RDONLY);

    if (descriptor >= 0 && !is_queried_file(descriptor, query))
        return -ESTALE;
    return TAKE_DESCRIPTOR(descriptor);
}

int opener_open_shared_memory(uint32_t task, uint64_t begin, uint64_t end)
{
    AUTO_CLOSE int located = locate_range(task, begin, end);
    struct statfs file_system;

    if (located < 0 || fstatfs(located, &file_system))
        return -errno;
    return file_system.f_type == TMPFS_MAGIC ? reopen(TAKE_DESCRIPTOR(located), O_RDWR) : -EINVAL;
}

static int locate_in_task(uint32_t task, const struct mapped_file_query *query)
{
    int located = locate_range(task, query->begin, query->end);
    if (located >= 0 || errno != ENOENT)
        return located;

    /* map_files wants an exact range, and ours may since have been split, merged or replaced. */
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    maps_reader_init(&maps, task);
    while (maps_next(&maps, &entry)) {
        bool holds_address = query->address >= entry.begin && query->address < entry.end;

        if (holds_address ? entry.inode != 0
                          : entry.inode == query->inode && strstr(entry.name, query->path))
            return locate_range(task, entry.begin, entry.end);
    }
    return -ENOENT;
}

int opener_locate_mapped(const struct mapped_file_query *query)
{
    /* A main thread that has exited has no mappings, though its process lives on. */
    int located = locate_in_task(query->tid, query);
    if (located < 0 && query->pid != query->tid)
        located = locate_in_task(query->pid, query);
    return located < 0 ? -ENOENT : located;
}

static int open_in_root_of(uint32_t task, const struct mapped_file_query *query)
{
    AUTO_CLOSE int root = opener_open_root(task);
    AUTO_CLOSE int descriptor = root < 0 ? root : opener_open_in_root(root, query->path);
    struct stat status;

    if (descriptor < 0)
        return descriptor;

    /* No process holds it any more, so it may have been rewritten, or its inode used again. */
    if (fstat(descriptor, &status) || is_since_use(status.st_ctim, query) ||
        !is_queried_file(descriptor, query))
        return -ESTALE;
    return TAKE_DESCRIPTOR(descriptor);
}

bool opener_is_on_device(int located, uint64_t device)
{
    struct statx status;

    return statx(located, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == device;
}

int opener_open_by_path(const struct mapped_file_query *query, int error)
{
    const uint32_t roots[] = {query->tid, query->parent_pid, (uint32_t)getpid()};
    int descriptor = -1;

    for (size_t i = 0; descriptor < 0 && i < ARRAY_SIZE(roots); i++)
        descriptor = open_in_root_of(roots[i], query);
    return descriptor < 0 ? error : descriptor;
}

int opener_open_mapped(const struct mapped_file_query *query)
{
    int located = opener_locate_mapped(query);
    int descriptor = located < 0 ? located : opener_open_located(located, query);

    return descriptor < 0 ? opener_open_by_path(query, descriptor) : descriptor;
}

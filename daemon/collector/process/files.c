#include "daemon/collector/process/files.h"

#include <sys/auxv.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash_index.h"
#include "lib/ipc/collector_messages.h"
#include "lib/proc/maps.h"

#define KEEP_OPEN (10 * SECOND)
/* A copy keeps no mount busy, and is expensive to make again. */
#define KEEP_COPY_OPEN (60 * SECOND)
#define KEEP_STRIKES (30 * SECOND)

/* A hang holds up every process's stacks, so it counts for more than a crash. */
#define STRIKES_FOR_HANG 2
#define SHORTEST_BAN_FOR_CRASH (2 * SECOND)
#define SHORTEST_BAN_FOR_HANG (60 * SECOND)
#define BAN_GROWTH 4
#define LONGEST_BAN (1800 * SECOND)

#define HANDLE_LIMIT 16384

static uint64_t key_of(const struct file_identity *identity)
{
    return identity->inode << 32 | hash_bytes(identity, sizeof(*identity));
}

static struct file *create_file(struct files *files, uint32_t handle,
                                const struct file_identity *identity)
{
    struct file *file = NEW(struct file);

    file->handle = handle;
    file->identity = *identity;
    file->descriptor = -1;
    file->root = -1;
    map_set(&files->by_handle, handle, file);
    return file;
}

/* Every 64-bit process has the same vDSO, so ours stands for all of them. */
static void add_vdso(struct files *files)
{
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    struct file_identity identity;

    maps_reader_init(&maps, (uint32_t)getpid());
    if (!maps_find(&maps, (uintptr_t)image, &entry))
        return;

    AUTO_CLOSE int copy = file_create_sealed("vdso", image, entry.end - entry.begin);
    if (copy >= 0 && file_identity_read(copy, &identity) == 0)
        create_file(files, FILE_VDSO, &identity)->descriptor = TAKE_DESCRIPTOR(copy);
}

void files_init(struct files *files, size_t open_limit)
{
    *files = (struct files){.last_handle = FILE_FIRST_OPENED - 1, .open_limit = open_limit};
    add_vdso(files);
}

static bool awaits_naming(const struct files *files, const struct file *file)
{
    return file->last_sampled != 0 && file->last_sampled >= files->named_until;
}

static void close_file(struct files *files, struct file *file)
{
    if (file->descriptor >= 0)
        file->is_deleted = file_is_deleted(file->descriptor);

    files->open_count -= (size_t)(file->descriptor >= 0) + (file->root >= 0);
    cleanup_descriptor(&file->descriptor);
    cleanup_descriptor(&file->root);
}

void files_close(struct files *files, uint32_t handle)
{
    struct file *file = handle >= FILE_FIRST_OPENED ? files_get(files, handle) : NULL;

    if (file)
        close_file(files, file);
}

static bool is_less_needed(const struct files *files, const struct file *file,
                           const struct file *other)
{
    if (awaits_naming(files, file) != awaits_naming(files, other))
        return awaits_naming(files, other);
    return file->last_used < other->last_used;
}

static void close_least_needed(struct files *files)
{
    struct file *victim = NULL;
    struct file *file;

    map_for_each(&files->by_identity, file) {
        if (file->descriptor >= 0 && (!victim || is_less_needed(files, file, victim)))
            victim = file;
    }

    if (victim) {
        files->closed_early += awaits_naming(files, victim);
        close_file(files, victim);
    }
}

static struct file *find_file(const struct files *files, const struct file_identity *identity)
{
    struct file *file = map_get(&files->by_identity, key_of(identity));

    return file && memcmp(&file->identity, identity, sizeof(*identity)) == 0 ? file : NULL;
}

struct file *files_add(struct files *files, int descriptor, int root,
                       const struct file_identity *identity, uint64_t now)
{
    struct file *file = find_file(files, identity);

    if (!file) {
        file = create_file(files, ++files->last_handle, identity);
        map_set(&files->by_identity, key_of(identity), file);
    }

    close_file(files, file);
    for (int i = 0; i < 2 && files->open_count >= files->open_limit; i++)
        close_least_needed(files);

    file->descriptor = descriptor;
    file->last_used = now;
    file->root = root;
    files->open_count += 1 + (size_t)(root >= 0);
    return file;
}

uint32_t files_add_copy(struct files *files, int descriptor, int root,
                        const struct file_identity *identity, uint64_t now)
{
    struct file *file = descriptor >= 0 ? files_add(files, descriptor, root, identity, now)
                                        : find_file(files, identity);
    if (!file)
        return 0;

    file->is_copy = true;
    file->last_used = MAXIMUM(file->last_used, now);
    return file->handle;
}

struct file *files_get(const struct files *files, uint32_t handle)
{
    return map_get(&files->by_handle, handle);
}

static void forget_file(struct files *files, struct file *file, struct map *forgotten)
{
    map_set(forgotten, file->handle, files);
    close_file(files, file);
    if (map_get(&files->by_identity, key_of(&file->identity)) == file)
        map_remove(&files->by_identity, key_of(&file->identity));
    map_remove(&files->by_handle, file->handle);
    free(file->runtime);
    free(file);
}

void file_strike(struct file *file, bool has_hung, uint64_t now)
{
    uint64_t shortest = has_hung ? SHORTEST_BAN_FOR_HANG : SHORTEST_BAN_FOR_CRASH;

    if (now > file->struck_at + 2 * LONGEST_BAN)
        file->ban_length = 0;

    file->strikes += has_hung ? STRIKES_FOR_HANG : 1;
    file->struck_at = now;
    if (file->strikes >= FILE_STRIKE_LIMIT)
        file->ban_length = MINIMUM(MAXIMUM(BAN_GROWTH * file->ban_length, shortest), LONGEST_BAN);
}

/* Returns whether a ban has ended. For a while after that, one more failure brings another. */
static bool forgive(struct file *file, uint64_t now)
{
    if (file->strikes < FILE_STRIKE_LIMIT) {
        if (now > file->struck_at + KEEP_STRIKES)
            file->strikes = 0;
        return false;
    }
    if (now < file->struck_at + file->ban_length)
        return false;

    file->strikes = FILE_STRIKE_LIMIT - 1;
    file->struck_at = now;
    return true;
}

void files_sweep(struct files *files, uint64_t now, struct map *forgotten)
{
    struct file *file;

    map_for_each(&files->by_handle, file) {
        uint64_t keep_open = file->is_copy ? KEEP_COPY_OPEN : KEEP_OPEN;
        bool is_idle = file->last_used + keep_open < now && !awaits_naming(files, file);
        bool is_stale = file->last_used + KEEP_HANDLE(file->is_deleted) < now;

        /* BPF has been told to stop in a banned file's code. */
        if (forgive(file, now))
            map_set(forgotten, file->handle, files);
        if (file->handle < FILE_FIRST_OPENED)
            continue;

        if (is_idle && (is_stale || files->by_handle.count > HANDLE_LIMIT))
            forget_file(files, file, forgotten);
        else if (is_idle)
            close_file(files, file);
    }
}

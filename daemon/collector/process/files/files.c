#include "daemon/collector/process/files/files.h"

#include <sys/auxv.h>

#include "daemon/collector/process/tenants.h"
#include "lib/base/file.h"
#include "lib/base/hash/index.h"
#include "lib/base/shares/holdings.h"
#include "lib/ipc/collector_messages.h"
#include "lib/proc/maps.h"

#define KEEP_OPEN (10 * SECOND)
/* A copy keeps no mount busy, and is expensive to make again. */
#define KEEP_COPY_OPEN (60 * SECOND)
/* A file that is still in use has this long to be opened through another mount. */
#define TIME_TO_MOVE (2 * SECOND)

#define HANDLE_LIMIT 16384
/* Each holds two descriptors, and at 1,024 our user's other programs could pass no more. */
#define PARCEL_LIMIT 256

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

static void note_deleted(void *context, uint32_t handle)
{
    struct file *file = files_get(context, handle);

    if (file)
        file->is_deleted = true;
}

void files_init(struct files *files, struct workers *workers, struct incidents *incidents,
                size_t open_limit)
{
    *files = (struct files){incidents,
                            {workers, note_deleted, files},
                            {workers},
                            .last_handle = FILE_FIRST_OPENED - 1,
                            .open_limit = open_limit};
    add_vdso(files);
}

static bool awaits_naming(const struct files *files, const struct file *file)
{
    return file->last_sampled != 0 && file->last_sampled >= files->named_until;
}

static void close_file(struct files *files, struct file *file)
{
    if (file->descriptor < 0)
        return;

    /* A copy is memory for as long as an inspector maps it. */
    if (file->is_copy)
        vector_push(&files->released, file->handle);

    files->open_count -= 1 + (size_t)(file->root >= 0);
    files->parcel_count -= file->is_parcel;
    closer_add(&files->closer, (struct closing){TAKE_DESCRIPTOR(file->descriptor), file->device,
                                                file->tenant, file->handle, file->is_parcel});
    closer_add(&files->closer,
               (struct closing){TAKE_DESCRIPTOR(file->root), file->device, file->tenant});
}

static void leave_mount(struct files *files, struct file *file)
{
    close_file(files, file);
    if (file->mount)
        vector_push(&files->released, file->handle);
    file->mount = 0;
    file->leaving_since = 0;
}

void files_close(struct files *files, uint32_t handle)
{
    struct file *file = handle >= FILE_FIRST_OPENED ? files_get(files, handle) : NULL;

    if (file)
        close_file(files, file);
}

/* What a file counts for: its descriptors, or among copies, its bytes. */
static size_t weight_of(const struct file *file, bool of_copies)
{
    if (file->descriptor < 0 || file->handle < FILE_FIRST_OPENED)
        return 0;
    if (of_copies)
        return file->is_copy ? file->identity.size : 0;
    return 1 + (size_t)(file->root >= 0);
}

static struct holdings count_holdings(const struct files *files, bool of_copies)
{
    struct holdings holdings = {0};
    const struct file *file;

    map_for_each(&files->by_handle, file) {
        if (weight_of(file, of_copies) > 0)
            holdings_change(&holdings, file->tenant, (ssize_t)weight_of(file, of_copies));
    }
    return holdings;
}

static bool is_in_use(const struct files *files, const struct file *file)
{
    return file->last_used >= files->named_until || awaits_naming(files, file);
}

/* Closing a file that is not in use costs nobody any names. Otherwise the largest tenant pays. */
static bool is_less_needed(const struct files *files, const struct holdings *holdings,
                           const struct file *file, const struct file *other)
{
    if (is_in_use(files, file) != is_in_use(files, other))
        return is_in_use(files, other);
    if (holdings_of(holdings, file->tenant) != holdings_of(holdings, other->tenant))
        return holdings_of(holdings, file->tenant) > holdings_of(holdings, other->tenant);
    if (awaits_naming(files, file) != awaits_naming(files, other))
        return awaits_naming(files, other);
    return file->last_used < other->last_used;
}

/* Returns the weight of the file that it closed, or 0 if none is open. */
static uint64_t close_least_needed(struct files *files, bool of_copies)
{
    CLEANUP(holdings_deinit) struct holdings holdings = count_holdings(files, of_copies);
    struct file *victim = NULL;
    struct file *file;

    map_for_each(&files->by_handle, file) {
        if (weight_of(file, of_copies) > 0 &&
            (!victim || is_less_needed(files, &holdings, file, victim)))
            victim = file;
    }
    if (!victim)
        return 0;

    uint64_t weight = weight_of(victim, of_copies);
    files->incidents->counts[LOSS_FILE_TABLE_FULL] += awaits_naming(files, victim);
    close_file(files, victim);
    closer_flush(&files->closer);
    return weight;
}

bool files_make_room_for_copy(struct files *files, uint64_t tenant, uint64_t size, uint64_t limit)
{
    CLEANUP(holdings_deinit) struct holdings holdings = count_holdings(files, true);
    uint64_t own = holdings_of(&holdings, tenant);
    uint64_t share = limit / MAXIMUM(holdings.by_holder.count + (own == 0), 1UL);

    if (size > limit)
        return false;

    while (holdings.total + size > limit && own + size <= share)
        holdings.total -= close_least_needed(files, true);
    return holdings.total + size <= limit;
}

static struct file *find_file(const struct files *files, const struct file_identity *identity)
{
    struct file *file = map_get(&files->by_identity, key_of(identity));

    return file && memcmp(&file->identity, identity, sizeof(*identity)) == 0 ? file : NULL;
}

bool files_may_wrap(const struct files *files)
{
    return files->parcel_count < PARCEL_LIMIT;
}

/* A copy has its root's mount, wherever its file lay. */
static uint64_t tenant_of(const struct opening *opening, struct file_user user)
{
    bool is_hosts = user.is_in_usr && !opening->mount && !opening->is_copy;

    return is_hosts ? HOST_TENANT : tenants_key(user.process, user.id);
}

static void adopt(struct files *files, struct file *file, const struct opening *opening,
                  struct file_user user)
{
    if (file->mount != opening->mount)
        leave_mount(files, file);
    for (int i = 0; i < 2 && files->open_count >= files->open_limit; i++)
        close_least_needed(files, false);

    file->device = opening->is_copy ? 0 : user.device;
    file->tenant = tenant_of(opening, user);
    free(file->service);
    file->service = memory_copy_string(tenants_name(user.process));

    file->descriptor = opening->descriptor;
    file->root = opening->root;
    file->is_parcel = opening->is_parcel;
    file->is_copy = opening->is_copy;
    file->mount = opening->mount;
    files->open_count += 1 + (size_t)(file->root >= 0);
    files->parcel_count += file->is_parcel;
}

uint32_t files_add(struct files *files, const struct opening *opening, struct file_user user,
                   uint64_t now)
{
    struct file *file = find_file(files, &opening->identity);

    if (!file && opening->descriptor < 0)
        return 0;
    if (!file) {
        file = create_file(files, ++files->last_handle, &opening->identity);
        map_set(&files->by_identity, key_of(&opening->identity), file);
    }
    if (opening->mount)
        mounts_add_user(&files->mounts, opening->mount, user.process, now);

    /* An open file stays on its mount, so that a visitor by another leaves nothing behind. */
    bool is_to_move = file->leaving_since && file->mount != opening->mount;
    if (opening->descriptor >= 0 && (file->descriptor < 0 || is_to_move)) {
        adopt(files, file, opening, user);
    } else {
        uint64_t tenant = tenant_of(opening, user);

        closer_add(&files->closer, (struct closing){opening->descriptor, user.device, tenant});
        closer_add(&files->closer, (struct closing){opening->root, user.device, tenant});
    }

    if (file->mount == opening->mount)
        file->leaving_since = 0;
    file->last_used = MAXIMUM(file->last_used, now);
    return file->handle;
}

struct file *files_get(const struct files *files, uint32_t handle)
{
    return map_get(&files->by_handle, handle);
}

struct file *files_get_open(const struct files *files, uint32_t handle)
{
    struct file *file = files_get(files, handle);

    return file && file->descriptor >= 0 && !devices_is_hung(&files->devices, file->device) ? file
                                                                                            : NULL;
}

bool files_check(struct files *files, const struct file *file, uint64_t now)
{
    if (file->descriptor >= 0 && file->mount && file->device)
        devices_check(&files->devices, file->device, file->tenant, file->descriptor,
                      file->is_parcel, now);

    devices_watch(&files->devices, now);
    return devices_is_hung(&files->devices, file->device);
}

static void forget_file(struct files *files, struct file *file, struct map *forgotten)
{
    map_set(forgotten, file->handle, files);
    leave_mount(files, file);
    if (map_get(&files->by_identity, key_of(&file->identity)) == file)
        map_remove(&files->by_identity, key_of(&file->identity));
    map_remove(&files->by_handle, file->handle);
    free(file->runtime);
    free(file->service);
    free(file);
}

void files_deinit(struct files *files)
{
    struct map forgotten = {0};
    struct file *file;

    map_for_each(&files->by_handle, file) {
        if (file->handle < FILE_FIRST_OPENED)
            cleanup_descriptor(&file->descriptor);
        forget_file(files, file, &forgotten);
    }
    closer_flush(&files->closer);

    map_deinit(&forgotten);
    map_deinit(&files->by_handle);
    map_deinit(&files->by_identity);
    vector_deinit(&files->released);
    mounts_deinit(&files->mounts);
    devices_deinit(&files->devices);
}

/* Returns whether the file waits only to be named. */
static bool follow_mount(struct files *files, struct file *file, uint64_t now)
{
    if (!file->mount || mounts_is_in_use(&files->mounts, file->mount)) {
        file->leaving_since = 0;
        return false;
    }

    file->leaving_since = file->leaving_since ?: now;
    if (file->descriptor < 0 || files->named_until > MAXIMUM(file->last_used, file->last_sampled) ||
        files->named_until > file->leaving_since + TIME_TO_MOVE)
        leave_mount(files, file);
    return file->leaving_since != 0;
}

bool files_sweep(struct files *files, uint64_t now, struct map *forgotten)
{
    bool is_naming_awaited = false;
    struct file *file;

    mounts_sweep(&files->mounts, now);
    devices_sweep(&files->devices, now);
    map_for_each(&files->by_handle, file) {
        uint64_t keep_open = file->is_copy ? KEEP_COPY_OPEN : KEEP_OPEN;
        bool is_idle = file->last_used + keep_open < now && !awaits_naming(files, file);
        bool is_stale = file->last_used + KEEP_HANDLE(file->is_deleted) < now;

        if (file->handle < FILE_FIRST_OPENED)
            continue;

        is_naming_awaited |= follow_mount(files, file, now);
        if (is_idle && (is_stale || files->by_handle.count > HANDLE_LIMIT))
            forget_file(files, file, forgotten);
        else if (is_idle)
            close_file(files, file);
    }

    closer_flush(&files->closer);
    return is_naming_awaited;
}

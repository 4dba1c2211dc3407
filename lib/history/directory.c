#include "lib/history/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define FORMAT_VERSION 1
#define FOLDER "v" STRINGIFY(FORMAT_VERSION)
#define UNFINISHED "unfinished"
#define DAMAGED_SUFFIX ".damaged"
#define BLOCK_SIZE 4096
#define LONGEST_SPAN (1ULL << 32)

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

static DIR *open_listing(int folder)
{
    AUTO_CLOSE int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);

    if (listing)
        (void)TAKE_DESCRIPTOR(copy);
    return listing;
}

static uint64_t find_newest_version(int root)
{
    CLEANUP(close_listing) DIR *listing = open_listing(root);
    uint64_t newest = 0;

    for (const struct dirent *item; listing && (item = readdir(listing));) {
        uint64_t version;

        if (*item->d_name == 'v' && !units_parse_number(item->d_name + 1, 1, UINT32_MAX, &version))
            newest = MAXIMUM(newest, version);
    }
    return newest;
}

static int open_folder(int root, uid_t owner, gid_t group)
{
    if (mkdirat(root, FOLDER, 0700) && errno != EEXIST)
        return -errno;

    AUTO_CLOSE int folder = openat(root, FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status))
        return -errno;

    /* Also when a crash came between making it and giving it away. */
    if (status.st_uid == 0 && geteuid() == 0 && fchown(folder, owner, group))
        return -errno;
    return TAKE_DESCRIPTOR(folder);
}

int directory_open(struct directory *directory, const char *path, uid_t owner, gid_t group)
{
    AUTO_CLOSE int root = file_make_directory(path);
    if (root < 0)
        return log_error(root, "--data-dir: cannot use %s: %s", path, strerror(-root));

    if (flock(root, LOCK_EX | LOCK_NB))
        return log_error(
            -errno, "--data-dir: cannot lock %s: %s", path,
            errno == EWOULDBLOCK
                ? "another smolderd is using it; stop that one, or choose another directory"
                : strerror(errno));

    uint64_t version = find_newest_version(root);
    if (version > FORMAT_VERSION)
        return log_error(-EPROTO,
                         "--data-dir: %s contains history in format %" PRIu64
                         ", which is newer than this smolderd's %d; upgrade smolderd, or choose "
                         "another directory",
                         path, version, FORMAT_VERSION);

    int folder = open_folder(root, owner, group);
    if (folder < 0)
        return log_error(folder, "--data-dir: cannot use %s/" FOLDER ": %s", path,
                         strerror(-folder));

    *directory =
        (struct directory){memory_format("%s/" FOLDER, path), TAKE_DESCRIPTOR(root), folder};
    return 0;
}

void directory_close(struct directory *directory)
{
    if (!directory->path)
        return;

    close(directory->folder);
    close(directory->lock);
    free(TAKE(directory->path));
}

struct entry_name directory_name(const struct entry_key *key, bool is_damaged)
{
    struct entry_name name;

    snprintf(name.text, sizeof(name.text),
             "%" PRIu64 "-%" PRIu64 ".%" PRIu64 "-%" PRIu64 ".%" PRIu64 "s.pb.zst%s",
             key->range.begin, key->range.end, key->first, key->last, key->span,
             is_damaged ? DAMAGED_SUFFIX : "");
    return name;
}

/* Only a name that we would have written is ours. Other files are left alone. */
static bool parse_name(const char *name, bool is_damaged, struct entry_key *key)
{
    uint64_t *parts[] = {&key->range.begin, &key->range.end, &key->first, &key->last, &key->span};
    char *rest = (char *)name;

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        *parts[i] = strtoull(rest, &rest, 10);
        if (!*rest++ || *parts[i] > INT64_MAX)
            return false;
    }
    return key->range.begin <= key->range.end && key->first <= key->last &&
           key->span < LONGEST_SPAN && strcmp(name, directory_name(key, is_damaged).text) == 0;
}

uint64_t directory_footprint(uint64_t length)
{
    return (length + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

int directory_scan(const struct directory *directory, struct catalog *entries,
                   struct catalog *damaged)
{
    CLEANUP(close_listing) DIR *listing = open_listing(directory->folder);

    if (!listing || faccessat(directory->folder, ".", R_OK | W_OK | X_OK, AT_EACCESS))
        return -errno;

    unlinkat(directory->folder, UNFINISHED, 0);
    for (const struct dirent *item; (item = readdir(listing));) {
        bool is_damaged = text_ends_with(item->d_name, DAMAGED_SUFFIX);
        struct entry entry = {.place = PLACE_DISK};
        struct stat status;

        if (!parse_name(item->d_name, is_damaged, &entry.key) ||
            fstatat(directory->folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode))
            continue;

        entry.size = directory_footprint((uint64_t)status.st_size);
        catalog_put(is_damaged ? damaged : entries, entry);
    }
    return 0;
}

int directory_write(const struct directory *directory, const struct entry_key *key,
                    const struct buffer *bytes)
{
    int folder = directory->folder;
    AUTO_CLOSE int file =
        openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int error = file < 0 ? -errno : file_write_all(file, bytes->items, bytes->count);

    if (!error &&
        (fdatasync(file) || renameat(folder, UNFINISHED, folder, directory_name(key, false).text)))
        error = -errno;
    if (error)
        unlinkat(folder, UNFINISHED, 0);

    /* A window's name may wait for the next commit, but a rollup's lets its parts be removed. */
    if (!error && key->span && fsync(folder) && errno != EINVAL)
        error = -errno;
    return error;
}

int directory_read(const struct directory *directory, const struct entry_key *key,
                   enum entry_section section, struct buffer *bytes)
{
    AUTO_CLOSE int file =
        openat(directory->folder, directory_name(key, false).text, O_RDONLY | O_CLOEXEC);
    uint8_t header[ENCODING_HEADER_SIZE] = {0};
    struct stat status;

    if (file < 0 || fstat(file, &status))
        return -errno;
    if (status.st_size > ENCODING_SIZE_LIMIT)
        return -EFBIG;
    if (section == SECTION_PROFILE)
        return file_read_all(file, ENCODING_SIZE_LIMIT, bytes);

    if (pread(file, header, sizeof(header), 0) < 0)
        return -errno;
    size_t size =
        MINIMUM(encoding_outline_end(cursor_over(header, sizeof(header))), (size_t)status.st_size);
    vector_reserve(bytes, size);

    ssize_t length = pread(file, bytes->items, size, 0);
    bytes->count = length < 0 ? 0 : (size_t)length;
    return length < 0 ? -errno : 0;
}

int directory_remove(const struct directory *directory, const struct entry_key *key,
                     bool is_damaged)
{
    bool has_failed = unlinkat(directory->folder, directory_name(key, is_damaged).text, 0);

    return has_failed && errno != ENOENT ? -errno : 0;
}

int directory_set_aside(const struct directory *directory, const struct entry_key *key)
{
    bool has_failed = renameat(directory->folder, directory_name(key, false).text,
                               directory->folder, directory_name(key, true).text);

    return has_failed ? -errno : 0;
}

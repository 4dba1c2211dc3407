#include "lib/capture/debug_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

#define MISSING_LIFETIME (3600 * SECOND)

/* Even an empty entry costs something, and their number needs a bound too. */
#define SMALLEST_ENTRY 4096

struct entry_name {
    char text[NAME_MAX + 1];
};

struct entry {
    struct entry_name name;
    uint64_t size;
    uint64_t used_at;
};

static struct entry_name name_of(const char *build_id, const char *suffix)
{
    struct entry_name name;

    snprintf(name.text, sizeof(name.text), "%s%s", build_id, suffix);
    return name;
}

static struct entry_name missing_name(const struct debug_cache *cache, const char *build_id)
{
    struct entry_name name;

    snprintf(name.text, sizeof(name.text), "%s.%08x.missing", build_id, cache->servers);
    return name;
}

static struct entry_name partial_name(const char *build_id)
{
    struct entry_name name;

    snprintf(name.text, sizeof(name.text), "%s.%d.partial", build_id, (int)getpid());
    return name;
}

int debug_cache_open(const struct debug_cache *cache, const char *build_id)
{
    int file = openat(cache->directory, name_of(build_id, ".debug").text,
                      O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0)
        return -errno;

    /* The access time only: the modification time is part of the file's identity. */
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return file;
}

bool debug_cache_is_missing(const struct debug_cache *cache, const char *build_id)
{
    struct stat status;

    return fstatat(cache->directory, missing_name(cache, build_id).text, &status, 0) == 0 &&
           clock_read(CLOCK_REALTIME) - clock_from_timespec(status.st_mtim) < MISSING_LIFETIME;
}

static int create(const struct debug_cache *cache, const char *name)
{
    int file =
        openat(cache->directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);

    return file < 0 ? -errno : file;
}

void debug_cache_set_missing(const struct debug_cache *cache, const char *build_id)
{
    int marker = create(cache, missing_name(cache, build_id).text);

    cleanup_descriptor(&marker);
    unlinkat(cache->directory, name_of(build_id, ".debug").text, 0);
}

int debug_cache_begin(const struct debug_cache *cache, const char *build_id)
{
    return create(cache, partial_name(build_id).text);
}

int debug_cache_finish(const struct debug_cache *cache, const char *build_id, bool is_complete)
{
    struct entry_name partial = partial_name(build_id);

    if (is_complete && renameat(cache->directory, partial.text, cache->directory,
                                name_of(build_id, ".debug").text) == 0)
        return 0;

    int error = is_complete ? -errno : 0;
    unlinkat(cache->directory, partial.text, 0);
    return error;
}

/* The user may have named a directory that holds other things, which are not ours to remove. */
static bool is_ours(const char *name)
{
    const char *rest = name + strspn(name, "0123456789abcdef");

    return rest - name >= 4 && *rest == '.' &&
           (strcmp(rest, ".debug") == 0 || text_ends_with(rest, ".missing") ||
            text_ends_with(rest, ".partial"));
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->used_at, ((const struct entry *)right)->used_at);
}

void debug_cache_trim(const struct debug_cache *cache)
{
    DIR *directory = fdopendir(openat(cache->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    AUTO_VECTOR VECTOR(struct entry) entries = {0};
    uint64_t size = 0;
    struct stat status;

    for (const struct dirent *found; directory && (found = readdir(directory));) {
        if (!is_ours(found->d_name) ||
            fstatat(cache->directory, found->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;

        struct entry entry = {
            name_of(found->d_name, ""), (uint64_t)MAXIMUM(status.st_size, SMALLEST_ENTRY),
            MAXIMUM(clock_from_timespec(status.st_atim), clock_from_timespec(status.st_mtim))};
        vector_push(&entries, entry);
        size += entry.size;
    }
    if (directory)
        closedir(directory);

    vector_sort(&entries, compare_entries);
    for (size_t i = 0; i < entries.count && size > cache->size_limit; i++) {
        unlinkat(cache->directory, entries.items[i].name.text, 0);
        size -= entries.items[i].size;
    }
}

#include "cmd/flamegraph/overlap.h"

#include <regex.h>
#include <stdbool.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

#define NAME_PATTERN "^[0-9]+-[0-9]+\\.([0-9]+)-([0-9]+)\\.[0-9]+s\\.pb\\.zst$"

/* The numbers are 0 for any other file. */
struct stored {
    char *path;
    size_t folder_length;
    unsigned long long first;
    unsigned long long last;
};

static struct stored read_name(const regex_t *pattern, char *path)
{
    const char *name = text_base_name(path);
    struct stored file = {path, (size_t)(name - path)};
    regmatch_t parts[3];

    if (regexec(pattern, name, ARRAY_SIZE(parts), parts, 0) == 0) {
        file.first = strtoull(name + parts[1].rm_so, NULL, 10);
        file.last = strtoull(name + parts[2].rm_so, NULL, 10);
    }
    return file;
}

/* Of two that hold the same windows, the earlier includes the later. */
static bool includes(const struct stored *whole, const struct stored *part)
{
    bool is_same = whole->first == part->first && whole->last == part->last;

    return part->first && whole->first && whole->first <= part->first &&
           part->last <= whole->last && (!is_same || whole < part) &&
           whole->folder_length == part->folder_length &&
           strncmp(whole->path, part->path, part->folder_length) == 0;
}

size_t overlap_drop_parts(char **paths, size_t count)
{
    AUTO_VECTOR VECTOR(struct stored) files = {0};
    size_t kept = 0;
    regex_t pattern;

    regcomp(&pattern, NAME_PATTERN, REG_EXTENDED);
    for (size_t i = 0; i < count; i++)
        vector_push(&files, read_name(&pattern, paths[i]));
    regfree(&pattern);

    vector_for_each(&files, file) {
        bool is_part = false;

        for (size_t i = 0; file->first && !is_part && i < count; i++)
            is_part = includes(&files.items[i], file);
        if (!is_part)
            paths[kept++] = file->path;
    }

    if (kept < count)
        log_message("left out %zu of the files, because rollups among the other files already "
                    "contain their data",
                    count - kept);
    return kept;
}

size_t overlap_history_prefix(const char *path)
{
    regex_t pattern;

    regcomp(&pattern, NAME_PATTERN, REG_EXTENDED);
    struct stored file = read_name(&pattern, (char *)path);
    regfree(&pattern);
    return file.first ? file.folder_length + 1 : 0;
}

#include "lib/proc/mount_table.h"

#include <sys/sysmacros.h>

#include "lib/base/file.h"

#define TABLE_SIZE_LIMIT (8U << 20)

enum {
    FIELD_DEVICE = 2,
    FIELD_POINT = 4
};

/* "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
char *mount_table_describe(uint32_t task, uint64_t device)
{
    AUTO_FREE char *wanted = memory_format("%u:%u", major(device), minor(device));
    AUTO_BUFFER struct buffer text = {0};

    if (file_read(&text, TABLE_SIZE_LIMIT, "/proc/%u/mountinfo", task))
        return NULL;

    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *fields[FIELD_POINT + 1];

        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            fields[i] = strsep(&line, " ");

        char *tail = line ? strstr(line, " - ") : NULL;
        if (!tail || strcmp(fields[FIELD_DEVICE], wanted) != 0)
            continue;

        tail += strlen(" - ");
        const char *type = strsep(&tail, " ");
        return memory_format("%s (%s, from %s)", fields[FIELD_POINT], type,
                             strsep(&tail, " ") ?: "none");
    }
    return NULL;
}

#include "lib/push/position.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/input/units.h"

/* docs/daemon/push.md describes it, and every later version must read it. */
#define FILE_NAME "pushed"
#define FORMAT "1"
#define LINE_SIZE 80
/* Where the first line ends, since its numbers are padded. */
#define PLAN_OFFSET 62
#define PLAN_SIZE_LIMIT (1U << 20)

int position_open(int folder)
{
    int file = openat(folder, FILE_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    return file < 0 ? -errno : file;
}

int position_read(int file, struct push_position *position)
{
    uint64_t *members[] = {&position->window, &position->partial_last, &position->part_count};
    char line[LINE_SIZE] = {0};
    char *rest = line;

    if (pread(file, line, sizeof(line) - 1, 0) <= 0)
        return -ENOENT;
    if (strcmp(strsep(&rest, " "), FORMAT) != 0)
        return -EBADMSG;

    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        const char *word = strsep(&rest, " \n");
        if (!word || units_parse_number(word, 0, INT64_MAX, members[i]))
            return -EBADMSG;
    }
    return 0;
}

int position_write(int file, const struct push_position *position, bool syncs)
{
    char line[LINE_SIZE];
    int length =
        snprintf(line, sizeof(line), FORMAT " %019" PRIu64 " %019" PRIu64 " %019" PRIu64 "\n",
                 position->window, position->partial_last, position->part_count);

    if (pwrite(file, line, (size_t)length, 0) != length || (syncs && fdatasync(file)))
        return errno ? -errno : -EIO;
    return 0;
}

char *position_read_plan(int file)
{
    AUTO_BUFFER struct buffer text = {0};

    if (lseek(file, PLAN_OFFSET, SEEK_SET) < 0 || file_read_all(file, PLAN_SIZE_LIMIT, &text) ||
        text.count == 0)
        return NULL;

    char *line = buffer_text(&text);
    return memory_format("%.*s", (int)strcspn(line, "\n"), line);
}

int position_write_plan(int file, const char *plan)
{
    AUTO_FREE char *line = memory_format("%s\n", plan);
    size_t length = strlen(line);

    if (lseek(file, PLAN_OFFSET, SEEK_SET) < 0)
        return -errno;

    int error = file_write_all(file, line, length);
    return error ?: ftruncate(file, (off_t)(PLAN_OFFSET + length)) ? -errno : 0;
}

#include "lib/push/position.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/units.h"

/* docs/push.md describes it, and every later version must read it. */
#define FILE_NAME "pushed"
#define FORMAT "1"
#define LINE_SIZE 80

int position_open(int folder)
{
    int file = openat(folder, FILE_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    return file < 0 ? -errno : file;
}

int position_read(int file, struct push_position *position)
{
    uint64_t *members[] = {&position->window, &position->partial_last, &position->request_count};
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
                 position->window, position->partial_last, position->request_count);

    if (pwrite(file, line, (size_t)length, 0) != length || (syncs && fdatasync(file)))
        return errno ? -errno : -EIO;
    return 0;
}

#include "lib/proc/maps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* Bounds the time that one reading takes. */
#define SIZE_LIMIT (64U << 20)

/* What perf's records call a file whose path is too long. */
#define TOO_LONG "//toolong"

int maps_reader_init(struct maps_reader *reader, uint32_t task)
{
    snprintf(reader->line, sizeof(reader->line), "/proc/%u/maps", task);
    reader->size_read = 0;
    reader->file = fopen(reader->line, "re");
    return reader->file ? 0 : -errno;
}

void maps_reader_deinit(struct maps_reader *reader)
{
    if (reader->file)
        fclose(reader->file);
}

/* Reads the rest of a line, or as much as fits. Returns whether it reached the line's end. */
static bool read_line(struct maps_reader *reader, char *text, int size)
{
    if (reader->size_read > SIZE_LIMIT || !fgets(text, size, reader->file))
        *text = '\0';

    size_t length = strcspn(text, "\n");
    reader->size_read += length;
    text[length] = '\0';
    return length < (size_t)size - 1;
}

/* Reads a number and the separator after it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);

    *text += **text != '\0';
    return number;
}

/* "BEGIN-END rwxp OFFSET MAJOR:MINOR INODE    NAME" */
bool maps_next(struct maps_reader *reader, struct maps_entry *entry)
{
    if (!reader->file)
        return false;

    char *line = reader->line;
    char rest[256];
    bool is_whole = read_line(reader, line, sizeof(reader->line));
    for (bool has_ended = is_whole; !has_ended;)
        has_ended = read_line(reader, rest, sizeof(rest));

    entry->begin = take_number(&line, 16);
    entry->end = take_number(&line, 16);
    if (strnlen(line, 5) < 5)
        return false;

    entry->is_executable = line[2] == 'x';
    line += 5;
    entry->offset = take_number(&line, 16);
    unsigned major_number = (unsigned)take_number(&line, 16);
    entry->device = makedev(major_number, (unsigned)take_number(&line, 16));
    entry->inode = take_number(&line, 10);
    entry->name = is_whole ? line + strspn(line, " ") : TOO_LONG;
    return true;
}

bool maps_find(struct maps_reader *reader, uint64_t address, struct maps_entry *entry)
{
    while (maps_next(reader, entry)) {
        if (address >= entry->begin && address < entry->end)
            return true;
    }
    return false;
}

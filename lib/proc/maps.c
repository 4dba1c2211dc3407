#include "lib/proc/maps.h"

#include <sys/sysmacros.h>

#include "lib/base/file.h"

int maps_reader_init(struct maps_reader *reader, uint32_t task)
{
    *reader = (struct maps_reader){0};

    int error = file_read(&reader->text, MAPS_SIZE_LIMIT, "/proc/%u/maps", task);
    if (!error)
        reader->rest = buffer_text(&reader->text);
    return error;
}

void maps_reader_deinit(struct maps_reader *reader)
{
    vector_deinit(&reader->text);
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
    char *line = strsep(&reader->rest, "\n");
    if (!line)
        return false;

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
    entry->name = line + strspn(line, " ");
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

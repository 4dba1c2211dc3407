#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/proc/maps.h"
#include "tests/unit/support/test.h"

/* Maps a file that lies `depth` folders of this name below `parent`, and deletes them all. */
static void map_below(int parent, const char *name, int depth, void *place)
{
    if (depth == 0) {
        AUTO_CLOSE int file = openat(parent, "file", O_CREAT | O_RDONLY, 0600);

        assert_ptr_equal(mmap(place, 1, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0), place);
        unlinkat(parent, "file", 0);
        return;
    }

    assert_int_equal(mkdirat(parent, name, 0700), 0);
    AUTO_CLOSE int folder = openat(parent, name, O_PATH);
    map_below(folder, name, depth - 1, place);
    unlinkat(parent, name, AT_REMOVEDIR);
}

TEST(a_path_of_any_length_leaves_the_next_entries_intact)
{
    char top[] = "/tmp/smolder-maps-XXXXXX";
    char name[201] = {0};
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    AUTO_CLOSE int folder = open(mkdtemp(top), O_PATH);

    memset(name, 'x', sizeof(name) - 1);
    map_below(folder, name, 50, pages);
    map_below(folder, name, 20, pages + page);
    rmdir(top);

    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    assert_int_equal(maps_reader_init(&maps, (uint32_t)getpid()), 0);
    assert_true(maps_find(&maps, (uintptr_t)pages, &entry));
    assert_string_equal(entry.name, "//toolong");

    assert_true(maps_next(&maps, &entry));
    assert_int_equal(entry.begin, (uintptr_t)pages + page);
    assert_string_equal(strstr(entry.name, top) + strlen(top) + 20 * sizeof(name),
                        "/file (deleted)");
}

TEST(a_process_that_is_gone_has_no_entries)
{
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;

    assert_int_equal(maps_reader_init(&maps, 5000000), -ENOENT);
    assert_false(maps_next(&maps, &entry));
}

RUN_TESTS(CASE(a_path_of_any_length_leaves_the_next_entries_intact),
          CASE(a_process_that_is_gone_has_no_entries))

#include "daemon/collector/sources/probes/places.h"

#include <ctype.h>

#include "daemon/collector/sources/probes/loader.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/proc/maps.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define DELETED " (deleted)"

struct finder {
    struct probe_places *places;
    struct probe_files *files;
    const struct request *request;
    /* NULL for every file. One with a slash has been made absolute. */
    const char *wanted;
};

/* A bare name may leave out a version: libc stands for libc.so.6 and libc-2.31.so. */
static bool is_wanted(const char *wanted, const char *path)
{
    const char *name = strchr(wanted, '/') ? path : text_base_name(path);
    if (!text_starts_with(name, wanted))
        return false;

    const char *rest = name + strlen(wanted);
    return !*rest || strcmp(rest, DELETED) == 0 ||
           (name != path && (text_starts_with(rest, ".so") ||
                             (strchr(".-", *rest) && isdigit((unsigned char)rest[1]))));
}

static struct probe_file *open_mapped(struct probe_files *files, uint32_t pid, int root,
                                      const struct maps_entry *entry)
{
    vector_for_each(&files->all, known) {
        if ((*known)->mapped_device == entry->device && (*known)->mapped_inode == entry->inode)
            return *known;
    }

    struct mapped_file_query query = {
        .pid = pid,
        .tid = pid,
        .begin = entry->begin,
        .end = entry->end,
        .address = entry->begin,
        .device = entry->device,
        .inode = entry->inode,
        .path = entry->name,
        .used_at = FOREVER,
    };
    struct probe_file *file =
        probe_files_adopt(files, opener_open_mapped(&query), root, entry->name);

    if (file) {
        file->mapped_device = entry->device;
        file->mapped_inode = entry->inode;
    }
    return file;
}

static void add_mapped(const struct finder *finder, uint32_t pid, int root)
{
    AUTO_FREE char *program = tasks_read_link(pid, "exe");
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;

    maps_reader_init(&maps, pid);
    while (maps_next(&maps, &entry)) {
        if (!entry.is_executable || *entry.name != '/' || !entry.inode ||
            (finder->wanted && !is_wanted(finder->wanted, entry.name)))
            continue;

        bool is_first = finder->wanted || (program && strcmp(program, entry.name) == 0);
        probe_file_list_add(is_first ? &finder->places->first : &finder->places->libraries,
                            open_mapped(finder->files, pid, root, &entry));
    }
}

/* What it has not mapped yet, or has mapped by another name. */
static void add_reachable(const struct finder *finder, uint32_t pid, int root, const char *path)
{
    struct probe_loader loader = {finder->files, &finder->request->launch, root};
    AUTO_FREE char *name = tasks_read_link(pid, "exe");

    if (*path == '/')
        probe_file_list_add(&finder->places->first, probe_files_open(finder->files, root, path));
    else if (name && !strchr(path, '/'))
        probe_file_list_add(
            &finder->places->first,
            probe_loader_find_library(&loader, probe_files_open(finder->files, root, name), path));
}

static void add_running(const struct finder *finder, const struct number_list *pids,
                        const char *path)
{
    vector_for_each(pids, pid) {
        AUTO_CLOSE int root = opener_open_root(*pid);

        if (root >= 0)
            add_mapped(finder, *pid, root);
    }

    bool is_mapped = finder->places->first.count > 0;
    vector_for_each(pids, pid) {
        AUTO_CLOSE int root = is_mapped || !path ? -1 : opener_open_root(*pid);

        if (root >= 0)
            add_reachable(finder, *pid, root, path);
    }
}

/* Returns the program, or NULL. */
static struct probe_file *add_command(const struct finder *finder,
                                      const struct probe_loader *loader)
{
    const char *name = finder->request->launch.program;
    struct probe_file *program = *name ? probe_loader_find_program(loader, name) : NULL;
    AUTO_VECTOR struct probe_file_list libraries = {0};
    struct probe_places *places = finder->places;

    if (!program || (finder->wanted && strchr(finder->wanted, '/')))
        return program;

    if (!finder->wanted || is_wanted(finder->wanted, program->path))
        probe_file_list_add(&places->first, program);

    probe_loader_list_libraries(loader, program, &libraries);
    vector_for_each(&libraries, library) {
        if (!finder->wanted || is_wanted(finder->wanted, (*library)->path))
            probe_file_list_add(finder->wanted ? &places->first : &places->libraries, *library);
    }
    return program;
}

static struct probe_file *find_own(const struct probe_loader *loader, struct probe_file *program,
                                   const char *path)
{
    bool is_bare = !strchr(path, '/');
    struct probe_file *file = is_bare ? probe_loader_find_library(loader, program, path) : NULL;

    if (!file)
        file = probe_files_open(loader->files, -1, path);
    return file || !is_bare ? file : probe_loader_find_program(loader, path);
}

static int report_nothing(const struct request *request, struct probe_end end)
{
    const struct probe_point *point = end.point;

    if (point->path)
        return probe_error(PROBE_MISTAKEN, end.definition, point->path_at,
                           "cannot find %s; give the path of a program or a library", point->path);
    if (request->awaits_exec)
        return probe_error(
            -ENOENT, end.definition, point->name_at,
            "cannot find the command %s, so cannot look for this probe in it; give its full path",
            request->launch.program);
    return probe_error(PROBE_MISTAKEN, end.definition, point->name_at,
                       "cannot tell which program to probe; add (path:FILE) or (pid:PID)");
}

int probe_places_find(struct probe_places *places, struct probe_files *files,
                      const struct request *request, const struct number_list *pids,
                      struct probe_end end)
{
    const char *path = end.point->path;
    AUTO_FREE char *absolute =
        path && *path != '/' && strchr(path, '/') ? realpath(path, NULL) : NULL;
    struct finder finder = {places, files, request, absolute ? absolute : path};
    struct probe_loader loader = {files, &request->launch, -1};
    uint32_t only = end.point->pid;

    if (only)
        add_running(&finder, &(struct number_list){&only, 1}, path);
    else if (path || !request_is_whole_host(request))
        add_running(&finder, pids, path);

    struct probe_file *program = places->first.count == 0 ? add_command(&finder, &loader) : NULL;
    if (path && places->first.count == 0)
        probe_file_list_add(&places->first, find_own(&loader, program, path));
    return places->first.count > 0 ? 0 : report_nothing(request, end);
}

void probe_places_deinit(struct probe_places *places)
{
    vector_deinit(&places->first);
    vector_deinit(&places->libraries);
}

#include "daemon/collector/sources/probes/loader.h"

#include "lib/arch/arch.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define USUAL_COMMAND_PATH "/bin:/usr/bin"
#define USUAL_LIBRARY_PATH ARCH_LIBRARY_PATH ":/lib:/usr/lib:/usr/local/lib"
#define LIBRARY_LIMIT 2048

/* As the kernel has them. */
#define SCRIPT_LINE_SIZE 256
#define SCRIPT_DEPTH_LIMIT 4

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_SIZE 48
#define CACHE_SIZE_LIMIT (16U << 20)

/* The names are offsets from the header. */
struct cache_entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware;
};

static struct probe_file *find_command(const struct probe_loader *loader, const char *name)
{
    const char *list = loader->launch->command_path;
    AUTO_FREE char *directories = memory_copy_string(*list ? list : USUAL_COMMAND_PATH);

    if (strchr(name, '/'))
        return probe_files_open(loader->files, loader->root, name);

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = memory_format("%s/%s", *directory ? directory : ".", name);
        struct probe_file *file =
            access(path, X_OK) ? NULL : probe_files_open(loader->files, loader->root, path);

        if (file)
            return file;
    }
    return NULL;
}

/* "#!/usr/bin/env -S NAME=VALUE ruby -w" stands for ruby. */
static const char *interpreter_in(char *line)
{
    const char *spaces = " \t\r";
    char *rest;
    const char *word = strtok_r(strsep(&line, "\n"), spaces, &rest);

    if (!word || strcmp(text_base_name(word), "env") != 0)
        return word;
    while ((word = strtok_r(NULL, spaces, &rest)) && (*word == '-' || strchr(word, '=')))
        continue;
    return word;
}

struct probe_file *probe_loader_find_program(const struct probe_loader *loader, const char *name)
{
    struct probe_file *file = find_command(loader, name);

    for (int depth = 0; file && depth < SCRIPT_DEPTH_LIMIT; depth++) {
        char line[SCRIPT_LINE_SIZE + 1] = {0};

        if (pread(file->descriptor, line, SCRIPT_LINE_SIZE, 0) < 2 || !text_starts_with(line, "#!"))
            break;
        name = interpreter_in(line + 2);
        file = name ? find_command(loader, name) : NULL;
    }
    return file;
}

/* The loader passes over one for another architecture. */
static struct probe_file *open_library(const struct probe_loader *loader, const char *path)
{
    struct probe_file *file = probe_files_open(loader->files, loader->root, path);

    return file && probe_files_read_needs(loader->files, file, &(struct file_needs){0}) ? file
                                                                                        : NULL;
}

/* A program's origin is where it really is, and a library's is where it was found. */
static char *origin_of(const struct probe_loader *loader, const struct probe_file *file,
                       bool is_program)
{
    AUTO_FREE char *resolved = is_program && loader->root < 0 ? realpath(file->path, NULL) : NULL;
    const char *path = resolved ? resolved : file->path;

    return memory_format("%.*s.", (int)(text_base_name(path) - path), path);
}

static struct probe_file *search_list(const struct probe_loader *loader, const char *list,
                                      const char *origin, const char *name)
{
    AUTO_FREE char *directories = memory_copy_string(list);
    struct probe_file *file = NULL;
    char *rest;

    for (const char *directory = strtok_r(directories, ":;", &rest); directory && !file;
         directory = strtok_r(NULL, ":;", &rest)) {
        size_t length = text_starts_with(directory, "$ORIGIN")     ? strlen("$ORIGIN")
                        : text_starts_with(directory, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                                   : 0;
        AUTO_FREE char *path =
            memory_format("%s%s/%s", length ? origin : "", directory + length, name);

        file = open_library(loader, path);
    }
    return file;
}

static struct probe_file *search_cache(const struct probe_loader *loader, const char *name)
{
    const struct probe_file *cache = probe_files_open(loader->files, loader->root, CACHE_PATH);
    AUTO_BUFFER struct buffer bytes = {0};
    struct probe_file *file = NULL;

    if (!cache || lseek(cache->descriptor, 0, SEEK_SET) ||
        file_read_all(cache->descriptor, CACHE_SIZE_LIMIT, &bytes))
        return NULL;

    /* A table in an older format may come first. */
    const char *header = memmem(bytes.items, bytes.count, CACHE_MAGIC, strlen(CACHE_MAGIC));
    struct cursor whole = cursor_over(header, header ? bytes.count - (header - bytes.items) : 0);
    struct cursor count = cursor_at(whole, strlen(CACHE_MAGIC));
    struct cursor entries = cursor_at(whole, CACHE_HEADER_SIZE);

    for (uint32_t left = cursor_u32(&count); left > 0 && !file && !entries.failed; left--) {
        struct cache_entry entry = cursor_value(&entries, struct cache_entry);
        struct cursor key = cursor_at(whole, entry.name);
        struct cursor path = cursor_at(whole, entry.path);

        if (!entry.hardware && strcmp(cursor_string(&key), name) == 0)
            file = open_library(loader, cursor_string(&path));
    }
    return file;
}

static struct probe_file *find_for(const struct probe_loader *loader, struct probe_file *program,
                                   struct probe_file *user, const char *name)
{
    struct file_needs of_program = {"", "", ""};
    struct file_needs of_user = of_program;

    if (strchr(name, '/'))
        return open_library(loader, name);
    if (program) {
        probe_files_read_needs(loader->files, program, &of_program);
        probe_files_read_needs(loader->files, user, &of_user);
    }

    AUTO_FREE char *home = program ? origin_of(loader, program, true) : memory_copy_string(".");
    AUTO_FREE char *origin = user ? origin_of(loader, user, user == program) : NULL;
    const char *const lists[][2] = {
        {*of_user.runpath ? "" : of_user.rpath, origin},
        {*of_user.runpath ? "" : of_program.rpath, home},
        {loader->root < 0 ? loader->launch->library_path : "", home},
        {of_user.runpath, origin},
    };
    struct probe_file *file = NULL;

    for (size_t i = 0; !file && i < ARRAY_SIZE(lists); i++)
        file = search_list(loader, lists[i][0], lists[i][1], name);
    if (!file)
        file = search_cache(loader, name);
    return file ? file : search_list(loader, USUAL_LIBRARY_PATH, "", name);
}

struct probe_file *probe_loader_find_library(const struct probe_loader *loader,
                                             struct probe_file *program, const char *name)
{
    return find_for(loader, program, program, name);
}

/* One that is loaded already answers for its name, wherever a search would lead. */
static bool is_loaded(const struct probe_file_list *libraries, const char *name)
{
    vector_for_each(libraries, library) {
        if (strcmp(text_base_name((*library)->path), name) == 0)
            return true;
    }
    return false;
}

static void add_needed(const struct probe_loader *loader, struct probe_file *program,
                       struct probe_file *user, struct probe_file_list *libraries)
{
    struct file_needs needs;

    probe_files_read_needs(loader->files, user, &needs);
    while (needs.libraries.left > 0 && libraries->count < LIBRARY_LIMIT) {
        const char *name = cursor_string(&needs.libraries);

        if (!is_loaded(libraries, name))
            probe_file_list_add(libraries, find_for(loader, program, user, name));
    }
}

void probe_loader_list_libraries(const struct probe_loader *loader, struct probe_file *program,
                                 struct probe_file_list *libraries)
{
    AUTO_FREE char *preloads = memory_copy_string(loader->launch->preloads);
    char *rest;

    for (const char *name = strtok_r(preloads, ": ", &rest); name;
         name = strtok_r(NULL, ": ", &rest))
        probe_file_list_add(libraries, find_for(loader, program, program, name));

    add_needed(loader, program, program, libraries);
    for (size_t i = 0; i < libraries->count; i++)
        add_needed(loader, program, libraries->items[i], libraries);
}

#include "lib/capture/debug_search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* A search for one file. It must have this build id, or where that is empty, this checksum. */
struct hunt {
    const struct debug_search *search;
    const char *build_id;
    uint32_t checksum;

    struct debug_place *place;
    struct elf_facts facts;
    bool is_awaited;
    bool is_unfinished;
};

/* A build id goes into paths and URLs, and the inspector that read it may have been subverted. */
static char *take_build_id(struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    size_t length = strspn(text, "0123456789abcdef");

    return memory_copy_string(text[length] == '\0' && length >= 4 && length <= 128 ? text : "");
}

static int describe(const struct debug_search *search, const struct open_file *file,
                    bool wants_checksum, struct elf_facts *facts)
{
    struct describing_job header = {file->about.identity, wants_checksum};
    /* If a debug file kills the inspector, the program itself is not to blame. */
    struct inspector_job job = {INSPECTOR_DESCRIBE,
                                search->handle,
                                {(char *)&header, sizeof(header)},
                                &file->descriptor,
                                1,
                                search->file->about.tenant,
                                .is_blameless = file != search->file};
    AUTO_MESSAGE struct message answer = {0};

    int error = inspector_client_ask(search->inspector, &job, search->deadline, &answer);
    if (error)
        return error;

    struct cursor body = message_cursor(&answer);
    struct file_description description = cursor_value(&body, struct file_description);
    if (body.failed || !description.is_elf)
        return body.failed ? -ESTALE : -ENOEXEC;

    facts->description = description;
    facts->build_id = take_build_id(&body);
    facts->link = memory_format("%.*s", NAME_MAX, text_base_name(cursor_string(&body)));
    facts->shared_build_id = take_build_id(&body);
    facts->shared_path = memory_format("%.*s", PATH_MAX, cursor_string(&body));
    return 0;
}

int debug_search_describe(const struct debug_search *search, struct elf_facts *facts)
{
    return describe(search, search->file, false, facts);
}

void elf_facts_deinit(struct elf_facts *facts)
{
    free(facts->build_id);
    free(facts->link);
    free(facts->shared_build_id);
    free(facts->shared_path);
    *facts = (struct elf_facts){0};
}

void debug_files_deinit(struct debug_files *files)
{
    free(files->debug.name);
    free(files->shared.name);
    *files = (struct debug_files){0};
}

static struct open_file open_at(const struct debug_search *search, enum debug_origin origin,
                                const char *name)
{
    struct open_file file = *search->file;

    if (origin == DEBUG_IN_PROCESS_ROOT || origin == DEBUG_IN_HOST_ROOT)
        return clock_now() >= search->deadline
                   ? NO_OPEN_FILE
                   : collector_open_debug_file(search->collector,
                                               origin == DEBUG_IN_PROCESS_ROOT ? search->handle : 0,
                                               name);
    if (origin == DEBUG_IN_FILE_ITSELF) {
        file.descriptor = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0);
        return file;
    }

    file.descriptor = origin == DEBUG_DOWNLOADED
                          ? debuginfod_open(search->debuginfod, name, search->download_deadline)
                          : -1;
    if (file.descriptor >= 0 && file_identity_read(file.descriptor, &file.about.identity))
        open_file_close(&file);
    return file;
}

struct open_file debug_search_reopen(const struct debug_search *search,
                                     const struct debug_place *place)
{
    struct open_file file = open_at(search, place->origin, place->name);
    const struct file_identity *found = &file.about.identity;

    if (found->inode != place->identity.inode || found->size != place->identity.size ||
        found->modify_time != place->identity.modify_time)
        open_file_close(&file);

    /* The inspector keeps what it has read for as long as the identity stays the same. */
    file.about.identity = place->identity;
    return file;
}

/* Fails with -ENOEXEC for a file that is not the one, or has nothing to give. */
static int examine(const struct hunt *hunt, const struct open_file *file, struct elf_facts *facts)
{
    bool has_id = *hunt->build_id;
    int error = describe(hunt->search, file, !has_id, facts);

    if (error)
        return error;

    bool is_match = has_id ? strcmp(facts->build_id, hunt->build_id) == 0
                           : facts->description.checksum == hunt->checksum;
    return is_match && (facts->description.has_dwarf || facts->description.has_symbols) ? 0
                                                                                        : -ENOEXEC;
}

/* Does nothing once DWARF has been found. A file with only symbols is kept until then. */
PRINTF_LIKE(3)
static void try_at(struct hunt *hunt, enum debug_origin origin, const char *format, ...)
{
    char name[PATH_MAX];
    va_list arguments;

    if (hunt->facts.description.has_dwarf)
        return;

    hunt->is_unfinished = clock_now() >= hunt->search->deadline;
    if (hunt->is_unfinished)
        return;

    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);

    AUTO_OPEN_FILE struct open_file file = open_at(hunt->search, origin, name);
    const struct file_identity *own = &hunt->search->file->about.identity;
    hunt->is_awaited = file.descriptor == -EINPROGRESS;

    /* A debug link often has the program's own name. */
    if (file.descriptor < 0 ||
        (file.about.identity.device == own->device && file.about.identity.inode == own->inode))
        return;

    struct elf_facts facts = {0};
    int error = examine(hunt, &file, &facts);
    hunt->is_unfinished = error == -ETIMEDOUT;
    if (error == -ENOEXEC && origin == DEBUG_DOWNLOADED)
        debuginfod_reject(hunt->search->debuginfod, name);
    if (error) {
        elf_facts_deinit(&facts);
        return;
    }

    elf_facts_deinit(&hunt->facts);
    free(hunt->place->name);
    hunt->facts = facts;
    *hunt->place = (struct debug_place){origin, memory_copy_string(name), file.about.identity};
}

/* A path that a tenant wrote is followed only in its own root. The host's is searched by id alone.
 */
static void try_build_id(struct hunt *hunt)
{
    const char *id = hunt->build_id;

    if (*id && hunt->search->file->about.has_own_root)
        try_at(hunt, DEBUG_IN_PROCESS_ROOT, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
    if (*id)
        try_at(hunt, DEBUG_IN_HOST_ROOT, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static void try_download(struct hunt *hunt)
{
    if (*hunt->build_id && hunt->search->debuginfod)
        try_at(hunt, DEBUG_DOWNLOADED, "%s", hunt->build_id);
}

static int directory_length(const char *path)
{
    return (int)(text_base_name(path) - path);
}

static void find_debug(struct hunt *hunt, const char *path, const char *link)
{
    int length = directory_length(path);

    try_build_id(hunt);
    if (*link && length > 0) {
        try_at(hunt, DEBUG_IN_PROCESS_ROOT, "%.*s%s", length, path, link);
        try_at(hunt, DEBUG_IN_PROCESS_ROOT, "%.*s.debug/%s", length, path, link);
        try_at(hunt, DEBUG_IN_PROCESS_ROOT, DEBUG_DIRECTORY "%.*s%s", length, path, link);
    }
    try_download(hunt);
}

/* A relative path starts from the file that has the link. */
static void find_shared(struct hunt *hunt, const struct debug_place *holder,
                        const char *shared_path)
{
    bool is_relative = shared_path[0] != '/';

    try_build_id(hunt);
    if (holder->origin != DEBUG_DOWNLOADED)
        try_at(
            hunt, holder->origin == DEBUG_IN_HOST_ROOT ? DEBUG_IN_HOST_ROOT : DEBUG_IN_PROCESS_ROOT,
            "%.*s%s", is_relative ? directory_length(holder->name) : 0, holder->name, shared_path);
    try_download(hunt);
}

void debug_search_run(const struct debug_search *search, const char *path,
                      const struct elf_facts *facts, struct debug_files *found)
{
    struct hunt debug = {search, facts->build_id, facts->description.link_checksum, &found->debug};

    *found = (struct debug_files){0};
    if (facts->description.has_dwarf)
        found->debug = (struct debug_place){DEBUG_IN_FILE_ITSELF, memory_copy_string(path),
                                            search->file->about.identity};
    else
        find_debug(&debug, path, facts->link);

    const struct elf_facts *holder = facts->description.has_dwarf ? facts : &debug.facts;
    struct hunt shared = {search, holder->shared_build_id, .place = &found->shared};
    found->has_dwarf = holder->description.has_dwarf;
    if (found->has_dwarf && *holder->shared_build_id)
        find_shared(&shared, &found->debug, holder->shared_path);

    found->is_awaited = debug.is_awaited || shared.is_awaited;
    found->is_unfinished = debug.is_unfinished || shared.is_unfinished;
    elf_facts_deinit(&debug.facts);
    elf_facts_deinit(&shared.facts);
}

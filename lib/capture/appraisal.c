#include "lib/capture/appraisal.h"

#include "lib/base/clock.h"

#define PATIENCE (5 * SECOND)

/* How many places in a stripped file's code are looked up. */
#define TRIED_PLACES 400U

/* Padding and linker stubs never have names. */
#define PERCENT_FOR_NAMES 90

void appraised_files_deinit(struct appraised_files *files)
{
    vector_for_each(files, file) {
        cleanup_descriptor(&file->descriptor);
        free(file->path);
        free(file->debug_path);
    }
    vector_deinit(files);
}

/* Returns whether any of them has a line. */
static bool skip_symbols(struct cursor *answer, uint32_t count)
{
    bool has_line = false;

    for (uint32_t i = 0; i < count && !answer->failed; i++) {
        has_line |= cursor_value(answer, struct named_symbol).line > 0;
        cursor_string(answer);
        cursor_string(answer);
        cursor_string(answer);
    }
    return has_line;
}

/* Exported symbols, MiniDebugInfo or a compiler's own tables may name a file with no symbols. */
static enum file_grade try_places(const struct debug_search *search, uint32_t handle,
                                  struct appraised_file *file)
{
    struct naming_job header = {handle, NAMING_ELF, .identities = {file->identity}};
    struct inspector_job job = {INSPECTOR_NAME, handle, .descriptors = &file->descriptor,
                                .descriptor_count = 1};
    AUTO_MESSAGE struct message message = {0};

    buffer_append_value(&job.body, header);
    for (uint64_t i = 0; i < TRIED_PLACES; i++) {
        uint64_t place = file->code_offset + file->code_size * i / TRIED_PLACES;

        buffer_append_value(&job.body, place);
    }
    int error = inspector_client_ask(search->inspector, &job, search->deadline, &message);
    vector_deinit(&job.body);
    if (error)
        return GRADE_UNREAD;

    struct cursor answer = message_cursor(&message);
    unsigned answered = 0;
    unsigned named = 0;
    unsigned with_lines = 0;

    cursor_take(&answer, sizeof(struct naming_result));
    for (; answered < TRIED_PLACES && answer.left > 0 && !answer.failed; answered++) {
        uint32_t symbol_count = cursor_value(&answer, struct named_address).symbol_count;

        named += symbol_count > 0;
        with_lines += skip_symbols(&answer, symbol_count);
    }
    if (answer.failed || answered == 0)
        return GRADE_UNREAD;

    file->named_percent = 100 * named / answered;
    if (2 * with_lines > answered)
        return GRADE_LINES;
    return file->named_percent >= PERCENT_FOR_NAMES ? GRADE_NAMES : GRADE_STRIPPED;
}

static bool has_function(const struct debug_search *search, uint32_t handle,
                         const struct appraised_file *file, const char *name)
{
    struct inspector_job job = {INSPECTOR_LOCATE, handle, .descriptors = &file->descriptor,
                                .descriptor_count = 1, .is_blameless = true};
    AUTO_MESSAGE struct message message = {0};
    uint32_t kind = PLACE_ENTRY;

    buffer_append_value(&job.body, kind);
    buffer_append_string(&job.body, "");
    buffer_append_string(&job.body, name);
    int error = inspector_client_ask(search->inspector, &job, search->deadline, &message);
    vector_deinit(&job.body);
    if (error)
        return false;

    struct cursor answer = message_cursor(&message);
    struct location location = cursor_value(&answer, struct location);
    return !answer.failed && location.status == LOCATION_FOUND;
}

static const struct other_runtime *find_linked_runtime(const struct debug_search *search,
                                                       uint32_t handle,
                                                       const struct appraised_file *file)
{
    for (size_t i = 0; i < OTHER_RUNTIME_COUNT; i++) {
        const char *name = other_runtimes[i].linked_function;

        if (name && has_function(search, handle, file, name))
            return &other_runtimes[i];
    }
    return NULL;
}

static enum file_grade grade(const struct debug_search *search, uint32_t handle,
                             struct appraised_file *file)
{
    CLEANUP(elf_facts_deinit) struct elf_facts facts = {0};
    CLEANUP(debug_files_deinit) struct debug_files found = {0};
    int error = debug_search_describe(search, &facts);
    if (error)
        return error == -ENOEXEC ? GRADE_NOT_ELF : GRADE_UNREAD;

    debug_search_run(search, file->path, &facts, &found);
    free(file->debug_path);
    file->debug_path = found.debug.origin == DEBUG_IN_FILE_ITSELF ? NULL : TAKE(found.debug.name);
    if (found.has_dwarf)
        return GRADE_DWARF;
    if (file->debug_path)
        return GRADE_NAMES;

    enum file_grade tried = try_places(search, handle, file);
    return facts.description.has_symbols && tried < GRADE_NAMES ? GRADE_NAMES : tried;
}

/* Returns the handle of a file through which the collector reaches the process's root, or 0. */
static uint32_t find_root(int collector, const struct profile *unnamed, bool *has_file)
{
    profile_for_each(&unnamed->modules, module) {
        if (module->file < FILE_FIRST_OPENED)
            continue;

        AUTO_OPEN_FILE struct open_file file = collector_open_file(collector, module->file);
        *has_file |= file.descriptor >= 0;
        if (file.descriptor >= 0 && file.about.has_own_root)
            return module->file;
    }
    return 0;
}

void appraisal_run(struct file_namer *namer, const struct profile *unnamed,
                   struct appraised_files *files)
{
    if (files->is_done)
        return;

    uint32_t root = find_root(namer->collector, unnamed, &files->is_done);
    vector_for_each(files, file) {
        struct open_file opened = {file->descriptor, {file->identity, .has_own_root = root != 0}};
        struct debug_search search = {namer->collector, &namer->symbols.client, .handle = root,
                                      .file = &opened, .deadline = clock_now() + PATIENCE};

        /* The collector's handles count up, so these are not among them. */
        uint32_t handle = UINT32_MAX - 1 - (uint32_t)(file - files->items);

        if (file->descriptor >= 0)
            file->grade = grade(&search, handle, file);
        if (file->is_program && file->grade >= GRADE_STRIPPED)
            file->linked_runtime = find_linked_runtime(&search, handle, file);
    }
}

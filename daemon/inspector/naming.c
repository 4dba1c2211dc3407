#include "daemon/inspector/naming.h"

#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "lib/object/demangle.h"

#define SYMBOL_MEMORY_BUDGET (64U << 20)

/* A file's derived data. */
struct file_names {
    struct symbol_table symbols;
    bool has_full_table;
};

static void destroy_names(void *derived)
{
    struct file_names *names = derived;

    vector_deinit(&names->symbols);
    free(names);
}

void naming_init(struct naming *naming, struct cache *cache)
{
    *naming = (struct naming){.cache = cache};
    cache->destroy_derived = destroy_names;
    cache->memory_budget = SYMBOL_MEMORY_BUDGET;
}

/* Appends an address with one symbol, or with none if `name` is NULL. */
static void append_answer(struct buffer *answer, struct named_address address, const char *name)
{
    address.symbol_count = name != NULL;
    buffer_append_value(answer, address);
    if (!name)
        return;

    struct named_symbol symbol = {0};
    AUTO_BUFFER struct buffer readable = {0};
    demangle(name, &readable);
    buffer_append_value(answer, symbol);
    buffer_append_string(answer, buffer_text(&readable));
    buffer_append_string(answer, strcmp(buffer_text(&readable), name) != 0 ? name : NULL);
    buffer_append_string(answer, NULL);
}

static void name_kernel_addresses(struct naming *naming, const struct job_file *job, int descriptor,
                                  struct cursor addresses, struct buffer *answer)
{
    struct kallsyms *kernel = &naming->kernel;
    bool is_current =
        kernel->symbols.count > 0 && naming->kernel_changes == job->identity.change_time;

    buffer_append_string(answer, NULL);
    while (addresses.left > 0) {
        uint64_t address = cursor_u64(&addresses);

        if (!is_current && !kallsyms_is_core(kernel, address)) {
            kallsyms_read(kernel, descriptor);
            naming->kernel_changes = job->identity.change_time;
            is_current = true;
        }

        /* Where the kernel lies in memory is a secret, so only offsets leave here. */
        const struct symbol *symbol = kallsyms_find(kernel, address);
        struct named_address named = {.is_provisional = !kallsyms_is_core(kernel, address)};
        if (!named.is_provisional)
            named.address = address - kernel->text_begin;
        append_answer(answer, named, symbol ? symbol->name : "[kernel]");
    }
}

static struct cached_file *load_file(struct cache *cache, uint32_t handle, int descriptor)
{
    struct cached_file *file = cache_find(cache, handle);
    if (file)
        return file;

    uint64_t began = clock_now();
    struct file_names *names = NEW(struct file_names);
    file = cache_open(cache, handle, descriptor);
    if (file->object)
        names->has_full_table = symbol_table_add_object(&names->symbols, file->object);
    symbol_table_sort(&names->symbols);

    file->derived = names;
    file->derived_size = names->symbols.count * sizeof(struct symbol);
    file->parse_time = clock_now() - began;
    return file;
}

static void name_offset(struct cached_file *file, uint64_t offset, struct buffer *answer)
{
    const struct file_names *names = file->derived;
    struct named_address named = {.address = offset, .function_start = offset};
    uint64_t address;

    if (!file->object || !object_offset_to_address(file->object, offset, &address)) {
        append_answer(answer, named, NULL);
        return;
    }

    const struct symbol *symbol = symbol_table_find(&names->symbols, address);
    if (!symbol || symbol->size == 0) {
        struct cfi_function function;
        bool has_bounds = unwind_source_find_function(&file->source, offset, &function) == 0;

        /* In a stripped file, what follows a bare label may be any function that lost its name. */
        if (symbol && !(has_bounds ? symbol->address >= function.begin : names->has_full_table))
            symbol = NULL;
        if (has_bounds)
            named.function_start = offset - (address - function.begin);
    }
    append_answer(answer, named, symbol ? symbol->name : NULL);
}

static void name_file_offsets(struct cache *cache, const struct job_file *job, int descriptor,
                              struct cursor offsets, struct buffer *answer)
{
    if (!file_identity_holds(descriptor, &job->identity))
        return;

    struct cached_file *file = load_file(cache, (uint32_t)job->handle, descriptor);
    buffer_append_string(answer, file->object ? file->object->build_id : NULL);
    while (offsets.left > 0)
        name_offset(file, cursor_u64(&offsets), answer);

    /* If it was rewritten meanwhile, these may be another build's names. */
    if (!file_identity_holds(descriptor, &job->identity)) {
        cache_drop(cache, file);
        answer->count = 0;
    }
}

int naming_serve(struct naming *naming, int socket, const struct message *message)
{
    struct cursor body = message_cursor(message);
    struct job_file job = cursor_value(&body, struct job_file);
    int descriptor = message_descriptor(message);
    AUTO_BUFFER struct buffer answer = {0};

    if (message->type != INSPECTOR_NAME || body.failed || descriptor < 0)
        return -EBADMSG;

    if (job.handle == FILE_KERNEL)
        name_kernel_addresses(naming, &job, descriptor, body, &answer);
    else
        name_file_offsets(naming->cache, &job, descriptor, body, &answer);
    return channel_send(socket, INSPECTOR_NAMED, answer.items, answer.count);
}

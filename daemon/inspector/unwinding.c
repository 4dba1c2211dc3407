#include "daemon/inspector/unwinding.h"

#include "lib/unwind/snapshot.h"

#define CHUNK_MEMORY_BUDGET (8U << 20)

struct compiled_chunk {
    struct chunk chunk;
    /* The pool epoch in which the collector last got it. */
    uint32_t sent_in;
};

struct job {
    struct cache *cache;
    int socket;
    const struct message *message;
    struct unwind_job header;
    const struct job_file *files;
    struct {
        const struct walk_mapping *items;
        size_t count;
    } mappings;
};

/* A file's derived data is a map from chunk number to struct compiled_chunk. */
static void destroy_chunks(void *derived)
{
    struct compiled_chunk *compiled;

    map_for_each(derived, compiled) {
        vector_deinit(&compiled->chunk.words);
        free(compiled);
    }
    map_deinit(derived);
    free(derived);
}

void unwinding_init(struct cache *cache)
{
    cache->destroy_derived = destroy_chunks;
    cache->memory_budget = CHUNK_MEMORY_BUDGET;
}

/* The file's descriptor, if the file still holds what the process mapped, else -1. */
static int intact_descriptor(const struct job *job, uint32_t handle)
{
    for (size_t i = 0; i < job->header.file_count; i++) {
        int descriptor = job->message->descriptors.items[i];

        if (job->files[i].handle == handle)
            return file_identity_holds(descriptor, &job->files[i].identity) ? descriptor : -1;
    }
    return -1;
}

static void compile(struct cached_file *file, uint32_t number, struct chunk *chunk)
{
    if (file->object) {
        unwind_source_compile(&file->source, number, chunk);
        return;
    }

    /* Some JIT compilers keep their code in a file. */
    struct chunk_canvas *canvas = chunk_canvas_create(number);
    chunk_canvas_paint(canvas, 0, UINT64_MAX, &(struct unwind_rule){.kind = RULE_FRAME_POINTER});
    chunk_canvas_finish(canvas, chunk);
}

static struct compiled_chunk *add_chunk(const struct job *job, struct chunk_key key,
                                        struct cached_file **file)
{
    int descriptor = intact_descriptor(job, key.file);
    if (descriptor < 0)
        return NULL;

    channel_send(job->socket, INSPECTOR_READING, &key.file, sizeof(key.file));
    if (!*file) {
        *file = cache_open(job->cache, key.file, descriptor);
        (*file)->derived = NEW(struct map);
    }

    struct compiled_chunk *compiled = NEW(struct compiled_chunk);
    compile(*file, key.number, &compiled->chunk);
    map_set((*file)->derived, key.number, compiled);
    (*file)->derived_size += compiled->chunk.words.capacity * sizeof(uint32_t);

    if (intact_descriptor(job, key.file) >= 0)
        return compiled;
    cache_drop(job->cache, *file);
    return NULL;
}

static void send_chunk(const struct job *job, struct chunk_key key, struct compiled_chunk *compiled)
{
    struct chunk_header header = {key, compiled->chunk.row_count};
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_value(&body, header);
    buffer_append(&body, compiled->chunk.words.items,
                  compiled->chunk.words.count * sizeof(uint32_t));
    if (channel_send(job->socket, INSPECTOR_CHUNK, body.items, body.count) == 0)
        compiled->sent_in = job->header.pool_epoch;
}

static const struct walk_mapping *find_mapping(const struct job *job, uint64_t address)
{
    size_t index = vector_partition_point(&job->mappings, mapping, mapping->end <= address);

    if (index == job->mappings.count || job->mappings.items[index].begin > address)
        return NULL;
    return &job->mappings.items[index];
}

static enum unwind_status locate(void *context, uint64_t address, struct code_location *location)
{
    const struct job *job = context;
    const struct walk_mapping *mapping = find_mapping(job, address);

    if (!mapping || mapping->file == FILE_NOT_SENT)
        return UNWIND_NEED_MAPPING;
    if (mapping->file == FILE_ANONYMOUS) {
        location->rule.kind = RULE_FRAME_POINTER;
        return UNWIND_CONTINUE;
    }

    location->offset = address - mapping->bias;
    struct chunk_key key = {mapping->file, (uint32_t)(location->offset >> CHUNK_SHIFT)};
    struct cached_file *file = cache_find(job->cache, key.file);
    struct compiled_chunk *compiled = file ? map_get(file->derived, key.number) : NULL;
    if (!compiled)
        compiled = add_chunk(job, key, &file);
    if (!compiled)
        return UNWIND_FILE_UNAVAILABLE;

    if (compiled->sent_in != job->header.pool_epoch)
        send_chunk(job, key, compiled);
    location->rule = *chunk_rule_at(&compiled->chunk, location->offset);

    /* A general step reads the file again. */
    if (location->rule.kind == RULE_GENERAL && intact_descriptor(job, key.file) < 0)
        return UNWIND_FILE_UNAVAILABLE;
    location->source = &file->source;
    return UNWIND_CONTINUE;
}

int unwinding_serve(struct cache *cache, int socket, const struct message *message)
{
    struct cursor body = message_cursor(message);
    struct job job = {cache, socket, message, .header = cursor_value(&body, struct unwind_job)};

    job.files = cursor_take_array(&body, job.header.file_count, sizeof(*job.files));
    job.mappings.count = job.header.mapping_count;
    job.mappings.items = cursor_take_array(&body, job.mappings.count, sizeof(struct walk_mapping));
    if (message->type != INSPECTOR_UNWIND || body.failed ||
        job.header.file_count != message->descriptors.count)
        return -EBADMSG;

    struct stack_snapshot snapshot = {job.header.stack_address, body, job.header.readable_pages};
    struct code_locator locator = {locate, &job};
    struct unwind_result result = {.id = job.header.id, .state = job.header.state};
    AUTO_VECTOR struct frame_list frames = {0};
    result.status =
        snapshot_walk(&snapshot, &locator, &result.state, job.header.frame_limit, &frames);

    AUTO_BUFFER struct buffer answer = {0};
    buffer_append_value(&answer, result);
    buffer_append(&answer, frames.items, frames.count * sizeof(struct unwind_frame));
    return channel_send(socket, INSPECTOR_UNWOUND, answer.items, answer.count);
}

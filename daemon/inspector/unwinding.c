#include "daemon/inspector/unwinding.h"

#include "daemon/inspector/stepping.h"
#include "lib/base/clock.h"
#include "lib/ipc/parcel.h"
#include "lib/runtime/reader.h"
#include "lib/unwind/inference/generated.h"
#include "lib/unwind/inference/recovery.h"

#define CHUNK_MEMORY_BUDGET (8U << 20)

struct job {
    struct cache *cache;
    int socket;
    struct message *message;
    struct unwind_job header;
    const struct job_file *files;
    struct {
        const struct walk_mapping *items;
        size_t count;
    } mappings;
    struct code_snapshot code;
    uint32_t file_being_read;
    bool has_announced;
    struct stepping stepping;
    bool is_stepping;
};

static void destroy_generated(void *generated)
{
    generated_deinit(generated);
    free(generated);
}

void unwinding_init(struct cache *cache)
{
    cache->memory_budget = CHUNK_MEMORY_BUDGET;
    cache->destroy_derived = destroy_generated;
}

/* The file's descriptor, if the file still holds what the process mapped, else -1. */
static int intact_descriptor(const struct job *job, uint32_t handle)
{
    for (size_t i = 0; i < job->header.file_count; i++) {
        int *descriptor = &job->message->descriptors.items[i];
        if (job->files[i].handle != handle)
            continue;

        if (job->files[i].is_parcel)
            parcel_unwrap(descriptor);
        return file_identity_holds(*descriptor, &job->files[i].identity) ? *descriptor : -1;
    }
    return -1;
}

static void announce(const struct job *job, uint32_t handle)
{
    channel_send(job->socket, INSPECTOR_READING, &handle, sizeof(handle));
}

/* Call before reading a file. Returns false if it no longer holds what the process mapped. */
static bool begin_reading(struct job *job, uint32_t handle)
{
    if (job->file_being_read == handle)
        return true;

    announce(job, handle);
    job->has_announced = true;
    job->file_being_read = intact_descriptor(job, handle) < 0 ? 0 : handle;
    return job->file_being_read != 0;
}

/* Before the answer, so that a close that hangs is not laid to the next job, or to another device.
 */
static void close_files(struct job *job)
{
    const struct job_file *named = job->has_announced ? NULL : job->files;

    for (size_t i = 0; i < job->header.file_count; i++) {
        const struct job_file *file = &job->files[i];

        if (file->may_hang && (!named || named->identity.device != file->identity.device)) {
            announce(job, file->handle);
            named = file;
        }
        cleanup_descriptor(&job->message->descriptors.items[i]);
    }
}

static struct source_chunk *find_chunk(struct job *job, uint32_t handle, uint64_t offset,
                                       struct cached_file **file)
{
    *file = cache_find(job->cache, handle);

    struct source_chunk *compiled = *file ? unwind_source_cached(&(*file)->source, offset) : NULL;
    if (compiled || !begin_reading(job, handle))
        return compiled;

    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (!*file)
        *file = cache_open(job->cache, handle, intact_descriptor(job, handle));
    compiled = unwind_source_chunk(&(*file)->source, offset);
    (*file)->parse_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    (*file)->derived_size = (*file)->source.chunk_bytes;
    return intact_descriptor(job, handle) >= 0 ? compiled : NULL;
}

/* A chunk's mark is the pool epoch in which the collector last got it. */
static void send_chunk(struct job *job, uint32_t handle, uint64_t offset, const struct chunk *chunk,
                       uint32_t *mark)
{
    if (*mark == job->header.pool_epoch)
        return;

    struct chunk_header header = {{handle, (uint32_t)(offset >> CHUNK_SHIFT)}, chunk->row_count};
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_value(&body, header);
    buffer_append(&body, chunk->words.items, chunk->words.count * sizeof(uint32_t));
    if (channel_send(job->socket, INSPECTOR_CHUNK, body.items, body.count) == 0)
        *mark = job->header.pool_epoch;
}

static const struct walk_mapping *find_mapping(const struct job *job, uint64_t address)
{
    size_t index = vector_partition_point(&job->mappings, mapping, mapping->end <= address);

    if (index == job->mappings.count || job->mappings.items[index].begin > address)
        return NULL;
    return &job->mappings.items[index];
}

/* Its `derived` is a struct generated_code. */
static struct cached_file *anonymous_code(const struct job *job, uint32_t handle)
{
    struct cached_file *code = cache_find(job->cache, handle);

    if (!code) {
        code = cache_open(job->cache, handle, -1);
        code->derived = NEW(struct generated_code);
        /* Unlike a file's, its rules cannot be compiled again, so it is kept for longest. */
        code->parse_time = SECOND;
    }
    return code;
}

/* After the walk, since a chunk may change at each of its frames. */
static void send_generated_chunks(struct job *job, const struct frame_list *frames)
{
    vector_for_each(frames, frame) {
        const struct walk_mapping *mapping = find_mapping(job, frame->address);
        if (!mapping || !mapping->is_anonymous || frame->is_stepped)
            continue;

        struct cached_file *code = anonymous_code(job, mapping->file);
        const struct generated_code *generated = code->derived;
        struct generated_chunk *kept = generated_chunk_at(generated, frame->address);

        code->derived_size = generated->chunk_bytes;
        if (kept)
            send_chunk(job, mapping->file, frame->address, &kept->chunk, &kept->mark);
    }
}

static enum unwind_status locate(void *context, uint64_t address, struct code_location *location)
{
    struct job *job = context;
    const struct walk_mapping *mapping = find_mapping(job, address);

    location->is_code = mapping != NULL;
    if (!mapping || mapping->file == FILE_NOT_SENT)
        return UNWIND_NEED_MAPPING;
    if (mapping->is_anonymous) {
        location->generated = anonymous_code(job, mapping->file)->derived;
        location->code = &job->code;
        return UNWIND_CONTINUE;
    }

    struct cached_file *file;
    location->offset = address - mapping->bias;
    struct source_chunk *compiled = find_chunk(job, mapping->file, location->offset, &file);
    if (!compiled)
        return UNWIND_FILE_UNAVAILABLE;

    send_chunk(job, mapping->file, location->offset, &compiled->chunk, &compiled->mark);

    /* Either of these has the walk read the file again. */
    location->rule = *chunk_rule_at(&compiled->chunk, location->offset);
    if ((location->rule.kind == RULE_GENERAL || location->rule.kind == RULE_NONE) &&
        !begin_reading(job, mapping->file))
        return UNWIND_FILE_UNAVAILABLE;

    location->source = &file->source;
    return UNWIND_CONTINUE;
}

static enum unwind_status step(void *context, struct unwind_state *state,
                               struct unwind_frame *frame)
{
    struct job *job = context;
    const struct walk_mapping *mapping = find_mapping(job, unwind_state_address(state));

    return mapping && mapping->file != FILE_NOT_SENT
               ? stepping_step(&job->stepping, mapping, state, frame)
               : UNWIND_NEED_RULE;
}

/* Returns whether one of them has a runtime with a stepper, or with hints for its JIT. */
static bool recognise_files(struct job *job)
{
    bool has_jit = false;

    for (const struct job_file *sent = job->files; sent < job->files + job->header.file_count;
         sent++) {
        if (!sent->needs_recognition || !begin_reading(job, sent->handle))
            continue;

        struct cached_file *file = cache_find(job->cache, sent->handle);
        if (!file)
            file = cache_open(job->cache, sent->handle, intact_descriptor(job, sent->handle));

        struct recognition result = {sent->handle, runtime_recognise(&file->source)};
        channel_send(job->socket, INSPECTOR_RECOGNISED, &result, sizeof(result));
        has_jit |= runtime_stepper_reader(result.facts.runtime) || result.facts.hints.jit_tries > 0;
    }
    return has_jit;
}

static void walk(struct job *job, struct cursor pages, struct unwind_result *result,
                 struct frame_list *frames)
{
    const struct unwind_job *header = &job->header;
    struct code_locator locator = {locate, job, job->is_stepping ? step : NULL, &header->hints};
    struct stack_snapshot others[OTHER_STACK_LIMIT];
    struct stack_snapshot stack = {header->stack_address, .readable_pages = header->readable_pages,
                                   .missed = &result->missed_address};

    job->code =
        (struct code_snapshot){header->code_address, cursor_split(&pages, header->code_size),
                               header->code_asked_for, header->may_ask_for_code};
    for (size_t i = 0; i < header->other_stack_count && i < OTHER_STACK_LIMIT; i++) {
        struct stack_part part = cursor_value(&pages, struct stack_part);

        others[i] = (struct stack_snapshot){part.address, cursor_split(&pages, part.size),
                                            UINT64_MAX, stack.next};
        stack.next = &others[i];
    }

    size_t lower_pages = STACK_COPY_PAGES - STACK_TOP_PAGES;
    struct stack_snapshot top = {header->stack_top_address, .next = stack.next,
                                 .readable_pages = header->readable_pages >> lower_pages};
    stack.bytes =
        cursor_split(&pages, top.address ? lower_pages * ARCH_PAGE_SIZE : header->stack_size);
    if (top.address) {
        top.bytes = pages;
        stack.next = &top;
    }

    job->stepping.late.stack = &stack;
    result->status = recovery_walk(&stack, &locator, &result->state, header->frame_limit, frames);
    send_generated_chunks(job, frames);
}

int unwinding_serve(struct cache *cache, int socket, struct message *message)
{
    struct cursor body = message_cursor(message);
    struct job job = {cache, socket, message, .header = cursor_value(&body, struct unwind_job)};
    struct stepper_job stepper = {0};

    if (job.header.has_stepper)
        stepper = cursor_value(&body, struct stepper_job);
    job.files = cursor_take_array(&body, job.header.file_count, sizeof(*job.files));
    job.mappings.count = job.header.mapping_count;
    job.mappings.items = cursor_take_array(&body, job.mappings.count, sizeof(struct walk_mapping));
    if (message->type != INSPECTOR_UNWIND || body.failed ||
        job.header.file_count + !!job.header.has_stepper != message->descriptors.count)
        return -EBADMSG;

    struct unwind_result result = {
        .id = job.header.id, .state = job.header.state, .status = UNWIND_NEED_MAPPING};
    AUTO_VECTOR struct frame_list frames = {0};
    if (job.header.has_stepper)
        job.is_stepping = stepping_begin(&job.stepping, cache, socket, &stepper,
                                         message->descriptors.items[job.header.file_count]);

    /* On finding a JIT, it leaves the walk until the collector has sent what that needs. */
    if (!recognise_files(&job) && job.header.frame_limit > 0)
        walk(&job, body, &result, &frames);
    if (job.is_stepping)
        result.replaced_until = stepping_find_replacement(&job.stepping);
    close_files(&job);

    AUTO_BUFFER struct buffer answer = {0};
    result.stepped_frame_count = (uint32_t)job.stepping.frames.count;
    buffer_append_value(&answer, result);
    buffer_append(&answer, job.stepping.frames.items,
                  job.stepping.frames.count * sizeof(struct stepped_frame));
    stepping_end(&job.stepping);
    buffer_append(&answer, frames.items, frames.count * sizeof(struct unwind_frame));
    return channel_send(socket, INSPECTOR_UNWOUND, answer.items, answer.count);
}

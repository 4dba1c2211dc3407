#include "daemon/collector/stacks/stopped_thread.h"

#include <sys/uio.h>

#include "daemon/collector/stacks/attachments.h"
#include "lib/base/clock.h"
#include "lib/runtime/python/code_key.h"
#include "lib/runtime/python/eval_frames.h"
#include "lib/runtime/python/walker.h"

struct stopped_thread_job {
    struct worker_job job;
    /* NULL once it has stopped waiting. The worker does not touch it. */
    struct stacks *stacks;
    struct sample_record record;
    /* The stack, or a code record and line table for each code object. */
    struct buffer bytes;
    struct python_codes *codes;
    struct python_walk *walk;
};

/* Returns how much could be read. */
static size_t read_memory(uint32_t tid, void *destination, size_t size, uint64_t address)
{
    ssize_t done = process_vm_readv((pid_t)tid, &(struct iovec){destination, size}, 1,
                                    &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAXIMUM(done, 0);
}

static void read_stack(struct worker_job *base)
{
    struct stopped_thread_job *job = (struct stopped_thread_job *)base;
    struct sample_record *record = &job->record;
    size_t page_count = record->stack_page_count;

    job->bytes.items = memory_zeroed(page_count, ARCH_PAGE_SIZE);
    job->bytes.count = job->bytes.capacity = page_count * ARCH_PAGE_SIZE;

    /* A read stops at a page that is not there, but those above it may still matter. */
    for (size_t page = 0; page < page_count; page++) {
        size_t offset = page * ARCH_PAGE_SIZE;
        size_t done = read_memory(record->task.tid, job->bytes.items + offset,
                                  job->bytes.count - offset, record->stack_address + offset);

        for (; done >= ARCH_PAGE_SIZE; done -= ARCH_PAGE_SIZE)
            record->readable_pages |= 1ULL << page++;
    }
}

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    const struct stopped_thread_job *job = (const struct stopped_thread_job *)walk->host;

    if (read_memory(job->record.task.tid, destination, size, address) == size)
        return true;
    memset(destination, 0, size);
    return false;
}

static void read_string(const struct python_walk *walk, const struct python_part *part,
                        struct python_string *string)
{
    uint32_t size = MINIMUM(part->size, (uint32_t)sizeof(string->characters));

    string->size = python_read(walk, string->characters, size, part->address) ? size : 0;
    string->width = part->width;
}

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    struct buffer *bytes = &((struct stopped_thread_job *)walk->host)->bytes;
    const struct python_part *table = &walk->line_table;

    if (!python_read_code(walk))
        return false;
    for (uint32_t i = 0; i < walk->count; i++) {
        if (walk->frames[i].code == walk->key)
            return true;
    }

    struct code_record record = {
        .key = walk->key,
        .first_line =
            PYTHON_MEMBER(int32_t, &walk->code_object, walk->process.layout.code_first_line),
        .minor_version = walk->process.layout.minor_version,
        .line_table_size = table->size <= PYTHON_LINE_TABLE_LIMIT ? table->size : 0,
    };
    /* Rounded up, so that the next record is aligned. */
    size_t room = (record.line_table_size + 7) / 8 * 8;
    AUTO_FREE char *lines = memory_zeroed(room + 1, 1);

    read_string(walk, &walk->name, &record.name);
    read_string(walk, &walk->file, &record.file);
    record.has_line_table = table->width != 0 && record.line_table_size == table->size &&
                            python_read(walk, lines, table->size, table->address);
    buffer_append_value(bytes, record);
    buffer_append(bytes, lines, room);
    return true;
}

static void read_python(struct worker_job *base)
{
    struct python_walk *walk = ((struct stopped_thread_job *)base)->walk;
    int searches = 0;
    int steps = 0;

    if (!python_start(walk))
        return;
    while (python_search(walk) && ++searches < PYTHON_SEARCH_LIMIT)
        continue;
    if (searches == PYTHON_SEARCH_LIMIT)
        walk->status = PYTHON_UNREADABLE;

    if (walk->status || !walk->search.found || !python_enter_thread(walk, walk->search.found))
        return;

    while (!walk->status && python_step(walk)) {
        if (++steps == PYTHON_STEP_LIMIT)
            walk->status = PYTHON_TOO_DEEP;
    }
}

static void deliver_python(struct stopped_thread_job *job, struct stacks *stacks)
{
    for (size_t offset = 0; offset < job->bytes.count;) {
        const struct code_record *record = (const void *)(job->bytes.items + offset);

        python_codes_add(job->codes, cursor_over(record, job->bytes.count - offset), clock_now());
        offset += sizeof(*record) + (record->line_table_size + 7) / 8 * 8;
    }

    vector_append(&stacks->python_frames, job->walk->frames, job->walk->count);
    stacks->record.python_runtime = job->walk->process.runtime;
    stacks->record.python_status = job->walk->status;
    stacks->work.has_read_python = true;
}

static void destroy_job(struct stopped_thread_job *job)
{
    vector_deinit(&job->bytes);
    free(job->walk);
    free(job);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct stopped_thread_job *job = (struct stopped_thread_job *)base;
    struct stacks *stacks = job->stacks;

    (void)context;
    if (stacks && job->walk) {
        deliver_python(job, stacks);
    } else if (stacks) {
        buffer_append(&stacks->work.copy, job->bytes.items, job->bytes.count);
        stacks->record.readable_pages = job->record.readable_pages;
        stacks->work.has_read_stack = true;
    }

    if (stacks)
        stacks->work.reading = NULL;
    destroy_job(job);
}

static struct stopped_thread_job *create_job(struct stacks *stacks,
                                             void (*run)(struct worker_job *job))
{
    struct stopped_thread_job *job = NEW(struct stopped_thread_job);

    *job = (struct stopped_thread_job){
        {run, finish_job, stacks->record.task.pid}, stacks, stacks->record};
    return job;
}

static void submit(struct lookups *lookups, struct stopped_thread_job *job)
{
    if (workers_submit(lookups->workers, &job->job))
        destroy_job(job);
    else
        job->stacks->work.reading = job;
}

bool stopped_thread_need_stack(struct lookups *lookups, struct stacks *stacks)
{
    if (stacks->work.has_read_stack || stacks->record.stack_page_count == 0)
        return true;
    if (!stacks->work.reading)
        submit(lookups, create_job(stacks, read_stack));
    return false;
}

static struct python_thread describe_thread(const struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;

    return (struct python_thread){
        .id = record->thread_pointer,
        .stack_pointer = stacks->user_frames.count > 0 ? stacks->user_frames.items[0].stack_pointer
                                                       : record->state.registers[ARCH_SP],
        .is_first = record->task.tid == record->task.pid,
        .may_borrow = stacks_loss(stacks) || eval_frames_count_loops(stacks) > 0,
    };
}

bool stopped_thread_need_python(struct lookups *lookups, struct python_codes *codes,
                                struct stacks *stacks)
{
    const struct process_python *python = &stacks->process->python;
    const struct file *file = python->is_walkable ? files_get(lookups->files, python->file) : NULL;

    if (stacks->work.has_read_python || !file || !file->python ||
        !(stacks->record.flags & SAMPLE_HAS_USER_STACK))
        return true;
    if (stacks->work.reading)
        return false;

    struct stopped_thread_job *job = create_job(stacks, read_python);
    job->codes = codes;
    job->walk = NEW(struct python_walk);
    job->walk->process = interpreters_place(file->python, python->bias);
    job->walk->lineage = stacks->record.lineage;
    job->walk->thread = describe_thread(stacks);
    job->walk->host = (uintptr_t)job;
    submit(lookups, job);
    return false;
}

void stopped_thread_cancel(struct stacks *stacks)
{
    if (stacks->work.reading)
        TAKE(stacks->work.reading)->stacks = NULL;
}

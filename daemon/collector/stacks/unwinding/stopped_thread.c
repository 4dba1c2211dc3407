#include "daemon/collector/stacks/unwinding/stopped_thread.h"

#include "daemon/collector/stacks/runtimes/attachments.h"
#include "daemon/collector/stacks/runtimes/chains.h"
#include "lib/base/clock.h"
#include "lib/proc/tasks.h"

struct stopped_thread_job {
    struct worker_job job;
    /* NULL once they have stopped waiting. The worker does not touch them. */
    struct stacks *stacks;
    struct sample_record record;
    struct buffer bytes;

    /* NULL unless it is for the runtimes' frames. The worker does not touch it. */
    struct functions *functions;
    VECTOR(struct runtime_stopped_walk) walks;
};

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
        size_t done = tasks_read_memory(record->task.tid, job->bytes.items + offset,
                                        job->bytes.count - offset, record->stack_address + offset);

        for (; done >= ARCH_PAGE_SIZE; done -= ARCH_PAGE_SIZE)
            record->readable_pages |= 1ULL << page++;
    }
}

static void read_runtime(struct worker_job *base)
{
    vector_for_each(&((struct stopped_thread_job *)base)->walks, walk)
        runtimes[walk->process.runtime]->walk_stopped(walk);
}

static void deliver_runtime(struct stopped_thread_job *job, struct stacks *stacks)
{
    vector_for_each(&job->walks, walk) {
        struct runtime_chain found = {walk->process.mark, (uint32_t)walk->frames.count,
                                      (uint16_t)walk->process.runtime, (uint16_t)walk->status};

        for (struct cursor bytes = cursor_over(walk->functions.items, walk->functions.count);
             bytes.left > 0;)
            functions_add(job->functions, &bytes, clock_now());
        stacks_add_chain(stacks, found, walk->frames.items);
    }
    stacks->work.has_read_runtime = true;
}

static void destroy_job(struct stopped_thread_job *job)
{
    vector_deinit(&job->bytes);
    vector_for_each(&job->walks, walk) {
        vector_deinit(&walk->frames);
        vector_deinit(&walk->functions);
    }
    vector_deinit(&job->walks);
    free(job);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct stopped_thread_job *job = (struct stopped_thread_job *)base;
    struct stacks *stacks = job->stacks;

    (void)context;
    if (stacks && job->functions) {
        deliver_runtime(job, stacks);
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
        {run, finish_job, stacks->record.task.pid, stacks_tenant(stacks)}, stacks, stacks->record};
    return job;
}

static void submit(struct workers *workers, struct stopped_thread_job *job)
{
    if (workers_submit(workers, &job->job))
        destroy_job(job);
    else
        job->stacks->work.reading = job;
}

bool stopped_thread_need_stack(struct workers *workers, struct stacks *stacks)
{
    if (stacks->work.has_read_stack || stacks->record.stack_page_count == 0)
        return true;
    if (!stacks->work.reading)
        submit(workers, create_job(stacks, read_stack));
    return false;
}

static struct runtime_stopped_walk plan_walk(const struct stacks *stacks,
                                             const struct process_runtime *own)
{
    const struct sample_record *record = &stacks->record;
    struct chain chain = chains_empty(own);

    return (struct runtime_stopped_walk){
        .process = attachments_describe(stacks, own),
        .lineage = record->lineage,
        .thread_pointer = record->thread_pointer,
        .stack_pointer = stacks->user_frames.count > 0 ? stacks->user_frames.items[0].stack_pointer
                                                       : record->state.registers[ARCH_SP],
        .pc =
            stacks->user_frames.count > 0 ? stacks->user_frames.items[0].address : record->state.pc,
        .pid = record->task.pid,
        .tid = record->task.tid,
        .may_be_in_loop = stacks_loss(stacks) || chains_is_running(stacks, &chain),
        .is_asleep = stacks->is_asleep,
    };
}

bool stopped_thread_need_runtime(struct workers *workers, struct functions *functions,
                                 struct stacks *stacks)
{
    if (stacks->work.reading)
        return false;
    if (stacks->work.has_read_runtime || stacks->process->runtimes.count == 0 ||
        !(stacks->record.flags & SAMPLE_HAS_USER_STACK))
        return true;

    struct stopped_thread_job *job = create_job(stacks, read_runtime);
    job->functions = functions;
    vector_for_each(&stacks->process->runtimes, own) {
        if (own->attachment.facts.is_walkable && chains_is_loaded(stacks, own))
            vector_push(&job->walks, plan_walk(stacks, own));
    }
    if (job->walks.count == 0) {
        destroy_job(job);
        return true;
    }

    submit(workers, job);
    return false;
}

void stopped_thread_cancel(struct stacks *stacks)
{
    if (stacks->work.reading)
        TAKE(stacks->work.reading)->stacks = NULL;
}

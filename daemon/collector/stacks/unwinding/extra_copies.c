#include "daemon/collector/stacks/unwinding/extra_copies.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/proc/tasks.h"

#define CODE_PAGES_BEFORE 8
#define CODE_PAGES_AFTER_CALL 8
/* A leaf may be an unrolled matrix kernel, whose return is far away. */
#define CODE_PAGES_AFTER_LEAF 32
/* After this many copies, the rest of a stack is walked without. */
#define CODE_COPY_LIMIT 32

/* A frame's saved registers lie below its return address. */
#define STACK_PAGES_BEFORE 1
#define STACK_PAGES_AFTER 16

struct copy_job {
    struct worker_job job;
    /* NULL once it has stopped waiting. The worker does not touch it. */
    struct stacks *stacks;
    void (*deliver)(struct copy_job *job, struct stacks *stacks);
    uint32_t tid;
    uint64_t wanted;
    size_t pages_before;
    size_t pages_after;

    uint64_t address;
    /* Empty if `wanted` could not be read. */
    struct buffer bytes;
};

/* Returns how many bytes could be read. The thread may have exited while the process lives on. */
static size_t read_pages(struct copy_job *job, size_t count)
{
    size_t size = count * ARCH_PAGE_SIZE;

    return tasks_read_memory(job->tid, job->bytes.items, size, job->address)
               ?: tasks_read_memory(job->job.pid, job->bytes.items, size, job->address);
}

static void run_job(struct worker_job *base)
{
    struct copy_job *job = (struct copy_job *)base;
    uint64_t page = job->wanted & ~(ARCH_PAGE_SIZE - 1);

    vector_reserve(&job->bytes, (job->pages_before + job->pages_after) * ARCH_PAGE_SIZE);

    /* A read stops at a page that is not there, so start later until it gets far enough. */
    for (size_t before = job->pages_before + 1; before-- > 0 && job->bytes.count == 0;) {
        job->address = page - before * ARCH_PAGE_SIZE;

        size_t done = read_pages(job, before + job->pages_after);
        if (done > before * ARCH_PAGE_SIZE)
            job->bytes.count = done;
    }
}

static void finish_job(struct worker_job *base, void *context)
{
    struct copy_job *job = (struct copy_job *)base;

    (void)context;
    if (job->stacks) {
        job->stacks->work.copying = NULL;
        job->deliver(job, job->stacks);
    }
    vector_deinit(&job->bytes);
    free(job);
}

/* Returns whether a worker is on its way. */
static bool submit(struct workers *workers, struct stacks *stacks, struct copy_job request)
{
    /* After an exit or an exec, the pid leads to other memory. */
    if (stacks->process->until != FOREVER)
        return false;

    struct copy_job *job = memory_copy(&request, sizeof(request));
    job->job =
        (struct worker_job){run_job, finish_job, stacks->record.task.pid, stacks_tenant(stacks)};
    job->stacks = stacks;
    job->tid = stacks->record.task.tid;
    if (workers_submit(workers, &job->job))
        free(job);
    else
        stacks->work.copying = job;
    return stacks->work.copying;
}

static void deliver_code(struct copy_job *job, struct stacks *stacks)
{
    struct code_copy *code = &stacks->work.code;
    struct buffer old = code->bytes;

    code->bytes = job->bytes;
    job->bytes = old;
    code->address = job->address;
    code->asked_for = code->bytes.count > 0 ? job->wanted : 0;
    code->is_final = code->bytes.count == 0 || ++code->copy_count == CODE_COPY_LIMIT;
}

bool extra_copies_need_code(struct workers *workers, struct stacks *stacks)
{
    const struct unwind_state *state = &stacks->record.state;
    struct copy_job request = {
        .deliver = deliver_code,
        .wanted = unwind_state_address(state),
        .pages_before = CODE_PAGES_BEFORE,
        .pages_after =
            state->flags & UNWIND_INTERRUPTED ? CODE_PAGES_AFTER_LEAF : CODE_PAGES_AFTER_CALL,
    };

    if (!stacks->work.copying && !stacks->work.code.is_final &&
        stacks->work.code.asked_for != request.wanted)
        stacks->work.code.is_final = !submit(workers, stacks, request);
    return !stacks->work.copying;
}

/* A step that fails leaves the state as it was, so the last frame's is simply taken again. */
static void deliver_stack(struct copy_job *job, struct stacks *stacks)
{
    struct stack_part part = {job->address, job->bytes.count};

    /* The walk has been cut if its process's mappings were shed meanwhile. */
    if (part.size == 0 || stacks->record.status != UNWIND_BEYOND_COPY)
        return;

    buffer_append_value(&stacks->work.other_stacks, part);
    buffer_append(&stacks->work.other_stacks, job->bytes.items, job->bytes.count);
    stacks->work.other_stack_count++;

    stacks->user_frames.count--;
    stacks->work.checked_count = MINIMUM(stacks->work.checked_count, stacks->user_frames.count);
    stacks->record.status = UNWIND_NEED_MAPPING;
}

bool extra_copies_need_stack(struct workers *workers, struct stacks *stacks)
{
    struct copy_job request = {
        .deliver = deliver_stack,
        .wanted = stacks->work.missed_address,
        .pages_before = STACK_PAGES_BEFORE,
        .pages_after = STACK_PAGES_AFTER,
    };

    /* A thread that has run on since its sample has changed its stacks. */
    if (request.wanted && stacks->origin == STACKS_OF_STOPPED_THREAD &&
        stacks->record.status == UNWIND_BEYOND_COPY && stacks->user_frames.count > 0 &&
        stacks->work.other_stack_count < OTHER_STACK_LIMIT)
        submit(workers, stacks, request);
    stacks->work.missed_address = 0;
    return !stacks->work.copying;
}

void extra_copies_cancel(struct stacks *stacks)
{
    if (stacks->work.copying)
        TAKE(stacks->work.copying)->stacks = NULL;
}

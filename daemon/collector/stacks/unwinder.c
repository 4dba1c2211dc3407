#include "daemon/collector/stacks/unwinder.h"

#include <fcntl.h>

#include "daemon/collector/stacks/unwind_job.h"
#include "lib/base/clock.h"
#include "lib/ipc/inspector_messages.h"

#define JOBS_IN_FLIGHT 8
#define MESSAGES_PER_POLL 1024
#define HANG_TIMEOUT (5 * SECOND)
#define RESTART_INTERVAL (50 * MILLISECOND)

static int start_inspector(struct unwinder *unwinder)
{
    unwinder->started_at = clock_now();
    unwinder->socket = inspectors_start(unwinder->inspectors, INSPECTOR_UNWINDER);
    if (unwinder->socket < 0)
        return TAKE_DESCRIPTOR(unwinder->socket);

    fcntl(unwinder->socket, F_SETFL, O_NONBLOCK);
    return 0;
}

int unwinder_init(struct unwinder *unwinder, struct inspectors *inspectors, struct lookups *lookups,
                  struct rule_pool *pool, struct incidents *incidents)
{
    *unwinder = (struct unwinder){inspectors, lookups, pool, incidents};
    return start_inspector(unwinder);
}

void unwinder_submit(struct unwinder *unwinder, struct stacks *stacks)
{
    if (unwinder->socket < 0 || unwinder->tickets.count == JOBS_IN_FLIGHT)
        return;

    uint64_t id = ++unwinder->last_id;
    if (unwind_job_send(unwinder->socket, id, unwinder->pool->epoch, unwinder->lookups, stacks))
        return;

    if (unwinder->tickets.count == 0)
        unwinder->last_progress = clock_now();
    vector_push(&unwinder->tickets, (struct unwind_ticket){id, stacks});
    stacks->work.job = id;
}

void unwinder_cancel(struct unwinder *unwinder, const struct stacks *stacks)
{
    vector_for_each(&unwinder->tickets, ticket) {
        if (ticket->stacks == stacks)
            ticket->stacks = NULL;
    }
}

static int take_result(struct unwinder *unwinder, struct cursor body)
{
    struct unwind_result result = cursor_value(&body, struct unwind_result);
    if (body.failed || result.status >= UNWIND_STATUS_COUNT ||
        result.id != unwinder->tickets.items[0].id)
        return -EBADMSG;

    struct stacks *stacks = unwinder->tickets.items[0].stacks;
    vector_remove(&unwinder->tickets, 0, 1);
    unwinder->file_being_read = 0;
    if (!stacks)
        return 0;

    stacks->work.job = 0;
    stacks->work.job_count++;
    if (!unwind_can_resume(stacks->record.status))
        return 0;

    while (body.left > 0 && stacks->user_frames.count < UNWIND_FRAME_LIMIT)
        vector_push(&stacks->user_frames, cursor_value(&body, struct unwind_frame));
    stacks->record.state = result.state;
    stacks->record.status = (uint32_t)result.status;
    stacks->work.missed_address = result.missed_address;

    const struct mapping *last = stacks_mapping(stacks, unwind_state_address(&result.state));
    if (result.status == UNWIND_FILE_UNAVAILABLE && last && last->file)
        files_close(unwinder->lookups->files, last->file->handle);
    return 0;
}

static int take_recognition(struct unwinder *unwinder, struct cursor body)
{
    struct recognition result = cursor_value(&body, struct recognition);
    struct file *file = files_get(unwinder->lookups->files, (uint32_t)result.handle);
    if (body.failed || result.facts.runtime >= RUNTIME_COUNT)
        return -EBADMSG;

    result.facts.version[sizeof(result.facts.version) - 1] = '\0';
    if (file && !file->is_recognised && result.facts.runtime)
        file->runtime = memory_copy(&result.facts, sizeof(result.facts));
    if (file)
        file->is_recognised = true;
    return 0;
}

static int take_message(struct unwinder *unwinder)
{
    struct cursor body = message_cursor(&unwinder->message);

    if (unwinder->tickets.count == 0)
        return -EBADMSG;

    if (unwinder->message.type == INSPECTOR_READING) {
        unwinder->file_being_read = cursor_u32(&body);
        return 0;
    }
    if (unwinder->message.type == INSPECTOR_RECOGNISED)
        return take_recognition(unwinder, body);
    if (unwinder->message.type == INSPECTOR_CHUNK) {
        struct chunk_header header = cursor_value(&body, struct chunk_header);

        return rule_pool_add(unwinder->pool, header.key, header.row_count, body.next, body.left);
    }
    return unwinder->message.type == INSPECTOR_UNWOUND ? take_result(unwinder, body) : -EBADMSG;
}

static void give_up_inspector(struct unwinder *unwinder, bool has_hung)
{
    struct file *file = files_get(unwinder->lookups->files, unwinder->file_being_read);

    if (file)
        file_strike(file, has_hung, clock_now());

    /* Counting the attempt bounds the harm of a job that kills with no file to blame. */
    if (unwinder->tickets.count > 0 && unwinder->tickets.items[0].stacks)
        unwinder->tickets.items[0].stacks->work.job_count++;
    vector_for_each(&unwinder->tickets, ticket) {
        if (ticket->stacks)
            ticket->stacks->work.job = 0;
    }

    unwinder->tickets.count = 0;
    unwinder->file_being_read = 0;
    unwinder->incidents->counts[LOSS_INSPECTOR_RESTARTED]++;
    cleanup_descriptor(&unwinder->socket);
}

bool unwinder_receive(struct unwinder *unwinder)
{
    size_t job_count = unwinder->tickets.count;
    int error = 0;

    for (int i = 0; !error && i < MESSAGES_PER_POLL; i++) {
        error = channel_receive(unwinder->socket, 0, &unwinder->message);
        if (!error) {
            unwinder->last_progress = clock_now();
            error = take_message(unwinder);
        }
    }

    if (error && error != -ETIMEDOUT)
        give_up_inspector(unwinder, false);
    return unwinder->tickets.count < job_count || unwinder->socket < 0;
}

static bool is_overdue(const struct unwinder *unwinder, uint64_t now)
{
    return unwinder->tickets.count > 0 && now > unwinder->last_progress + HANG_TIMEOUT;
}

void unwinder_watch(struct unwinder *unwinder, uint64_t now)
{
    /* It may be we who were held up. */
    if (is_overdue(unwinder, now))
        unwinder_receive(unwinder);
    if (is_overdue(unwinder, now))
        give_up_inspector(unwinder, true);

    if (unwinder->socket < 0 && now >= unwinder->started_at + RESTART_INTERVAL)
        start_inspector(unwinder);
}

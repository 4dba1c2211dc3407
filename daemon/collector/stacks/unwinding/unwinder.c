#include "daemon/collector/stacks/unwinding/unwinder.h"

#include "daemon/collector/stacks/runtimes/steppers.h"
#include "daemon/collector/stacks/unwinding/code_job.h"
#include "daemon/collector/stacks/unwinding/unwind_job.h"
#include "lib/base/clock.h"
#include "lib/ipc/inspector_messages.h"

#define JOBS_IN_FLIGHT 8
#define HANG_TIMEOUT (5 * SECOND)

void unwinder_submit(struct unwinder *unwinder, struct stacks *stacks)
{
    if (inspector_client_admit(&unwinder->client, stacks_tenant(stacks)) &&
        unwind_job_send(&unwinder->client, ++unwinder->last_id, unwinder->pool->epoch,
                        unwinder->lookups, stacks) == 0)
        stacks->work.job = unwinder->last_id;
}

void unwinder_submit_code(struct unwinder *unwinder, struct stacks *stacks)
{
    if (inspector_client_admit(&unwinder->client, stacks_tenant(stacks)) &&
        code_job_send(&unwinder->client, unwinder->lookups, unwinder->functions, stacks) == 0)
        stacks->work.job = ++unwinder->last_id;
}

void unwinder_cancel(struct unwinder *unwinder, const struct stacks *stacks)
{
    inspector_client_cancel(&unwinder->client, stacks);
}

bool unwinder_shuns(const struct unwinder *unwinder, const struct file *file)
{
    return strikes_is_banned(&unwinder->client.strikes, file->handle);
}

static int take_result(struct unwinder *unwinder, struct stacks *stacks, struct cursor body)
{
    struct unwind_result result = cursor_value(&body, struct unwind_result);
    struct cursor stepped =
        cursor_split(&body, result.stepped_frame_count * sizeof(struct stepped_frame));
    if (!stacks)
        return 1;
    if (body.failed || result.status >= UNWIND_STATUS_COUNT || result.id != stacks->work.job)
        return -EBADMSG;

    stacks->work.job = 0;
    stacks->work.job_count++;
    if (!unwind_can_resume(stacks->record.status))
        return 1;

    size_t stepped_count = stepped.left / sizeof(struct stepped_frame);
    if (!stacks_add_frames(stacks, body, stepped))
        return -EBADMSG;

    steppers_withdraw_doubtful(unwinder->functions, stacks, stepped_count, result.replaced_until);
    stacks->record.state = result.state;
    stacks->record.status = result.status;
    stacks->work.missed_address = result.missed_address;

    const struct mapping *last = stacks_mapping(stacks, unwind_state_address(&result.state));
    if (result.status == UNWIND_FILE_UNAVAILABLE && last && last->file)
        files_close(unwinder->lookups->files, last->file->handle);
    return 1;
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

static int take_code(struct unwinder *unwinder, struct stacks *stacks, struct cursor body)
{
    if (!stacks)
        return 1;

    stacks->work.job = 0;
    stacks->work.job_count++;
    return code_job_take_answer(unwinder->functions, stacks, body) ?: 1;
}

static int take_message(void *context, void *token, struct message *message)
{
    struct unwinder *unwinder = context;
    struct stacks *stacks = token;
    struct cursor body = message_cursor(message);

    if (message->type == INSPECTOR_DESCRIBE_CODE)
        return take_code(unwinder, stacks, body);
    if (message->type == INSPECTOR_SURVEYED)
        return stacks ? steppers_take_survey(unwinder->attachments, stacks->process, body) : 0;
    if (message->type == INSPECTOR_RECOGNISED)
        return take_recognition(unwinder, body);
    if (message->type == INSPECTOR_CHUNK) {
        struct chunk_header header = cursor_value(&body, struct chunk_header);

        return rule_pool_add(unwinder->pool, header.key, header.row_count, body.next, body.left);
    }
    return message->type == INSPECTOR_UNWOUND ? take_result(unwinder, stacks, body) : -EBADMSG;
}

/* Counting a failed attempt bounds the harm of a job that kills with no file to blame. */
static void take_back(void *context, void *token, int error)
{
    struct stacks *stacks = token;

    (void)context;
    stacks->work.job = 0;
    stacks->work.job_count += error != 0;
}

static int start_inspector(void *context, unsigned number)
{
    const struct unwinder *unwinder = context;

    return inspectors_start(unwinder->inspectors,
                            (struct inspector_place){INSPECTOR_UNWINDER, number});
}

static bool is_stranded(void *context, unsigned number, uint32_t handle)
{
    const struct unwinder *unwinder = context;

    return inspectors_check(unwinder->inspectors,
                            (struct stalled_file){{INSPECTOR_UNWINDER, number}, handle});
}

void unwinder_init(struct unwinder *unwinder, struct inspectors *inspectors,
                   struct lookups *lookups, struct rule_pool *pool, struct attachments *attachments,
                   struct functions *functions)
{
    struct inspector_rules rules = {HANG_TIMEOUT, INSPECTOR_LANE_LIMIT, JOBS_IN_FLIGHT};
    struct inspector_owner owner = {start_inspector, is_stranded, NULL, take_message, take_back};

    *unwinder = (struct unwinder){inspectors, lookups, pool, attachments, functions};
    inspector_client_init(&unwinder->client, rules, owner, unwinder);
}

void unwinder_watch(struct unwinder *unwinder)
{
    inspector_client_watch(&unwinder->client);
    inspector_client_start(&unwinder->client);
    unwinder->attachments->incidents->counts[LOSS_INSPECTOR_RESTARTED] += unwinder->client.restarts;
    unwinder->client.restarts = 0;
}

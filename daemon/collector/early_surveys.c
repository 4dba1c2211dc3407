#include "daemon/collector/early_surveys.h"

#include <poll.h>

#include "daemon/collector/kernel/targets.h"
#include "lib/base/clock.h"
#include "lib/proc/tasks.h"

#define PATIENCE (500 * MILLISECOND)
#define RETRY_INTERVAL (20 * MILLISECOND)
#define SURVEY_LIMIT 64

/* Each has no frames, and only stands for its process. */
struct surveys {
    VECTOR_FIELDS(struct stacks *);
};

static bool runs_stepped_program(uint32_t pid)
{
    AUTO_FREE char *program = tasks_read_link(pid, "exe");

    return runtime_of_program(program) != RUNTIME_NONE;
}

static void list_processes(struct processes *processes, const struct request *request,
                           struct surveys *waiting)
{
    AUTO_VECTOR struct number_list pids = {0};
    struct task_status status;

    targets_list_running(request, processes->targets.descriptor, &pids);
    vector_for_each(&pids, pid) {
        if (waiting->count == SURVEY_LIMIT || !runs_stepped_program(*pid) ||
            tasks_read_status(*pid, &status))
            continue;

        struct task_identity task = {.pid = *pid, .tid = *pid, .user = status.user};
        struct stacks *stacks = stacks_create_given(&task, 0, clock_now(), NULL);

        stacks->process = processes_find(processes, &stacks->record);
        vector_push(waiting, stacks);
    }
}

static void advance(struct finisher *finisher, struct surveys *waiting)
{
    size_t kept = 0;

    vector_for_each(waiting, stacks) {
        if (finisher_need_survey(finisher, *stacks))
            stacks_destroy(*stacks);
        else
            waiting->items[kept++] = *stacks;
    }
    waiting->count = kept;
}

/* In the order of the main loop's turn. */
static void await_answers(struct finisher *finisher, struct sideband *sideband)
{
    struct pollfd wakes[1 + INSPECTOR_LANE_LIMIT] = {{workers_wakeup(finisher->workers), POLLIN}};

    inspector_client_wakeups(&finisher->unwinder->client, &wakes[1]);
    poll(wakes, ARRAY_SIZE(wakes), clock_timeout(clock_now() + RETRY_INTERVAL));

    inspector_client_receive(&finisher->unwinder->client);
    workers_collect(finisher->workers);
    sideband_drain(sideband);
    workers_finish(finisher->workers, finisher->lookups);
    unwinder_watch(finisher->unwinder);
}

void early_surveys_take(struct finisher *finisher, struct sideband *sideband,
                        const struct request *request)
{
    AUTO_VECTOR struct surveys waiting = {0};
    uint64_t deadline = clock_now() + PATIENCE;

    list_processes(finisher->processes, request, &waiting);
    for (advance(finisher, &waiting); waiting.count > 0 && clock_now() < deadline;
         advance(finisher, &waiting))
        await_answers(finisher, sideband);

    vector_for_each(&waiting, stacks) {
        unwinder_cancel(finisher->unwinder, *stacks);
        stacks_destroy(*stacks);
    }
}

#include "shim/gpu/calls.h"

#include "lib/base/clock.h"
#include "shim/gpu/buffer.h"
#include "shim/gpu/call_kinds.h"
#include "shim/gpu/cupti.h"
#include "shim/gpu/launch.h"

/* CUPTI 13 gives this to a tool that it refuses. It keeps 53 bytes. */
#define SUBSCRIBER_NAME "smolder (to turn it off, set SMOLDER_GPU=off)"

#define REFUSAL_CHECK_INTERVAL (10 * MILLISECOND)

static void *subscriber;
static _Atomic bool is_paused;
/* Changes with each, since a call that is entered under one may be left under none. */
static _Atomic unsigned subscription;
/* A capture takes in launches from any thread. */
static _Atomic int capture_count;
static _Atomic uint64_t sure_launches;
static _Atomic int fatal_error;

/* CUPTI keeps each thread's last error, which is the only trace of a tool that we did not see. */
static void check_for_refused_tool(struct thread *thread)
{
    uint64_t now = is_paused ? clock_now() : thread->launch.time;

    if (now < thread->next_refusal_check)
        return;

    thread->next_refusal_check = now + REFUSAL_CHECK_INTERVAL;
    if (cupti.take_last_error() == CUPTI_HAS_SUBSCRIBER)
        shared->has_refused_tool = true;
}

static void enter(struct thread *thread, enum call_kind kind, const struct cupti_call *call)
{
    if (thread->subscription != subscription)
        thread->depth = 0;
    thread->subscription = subscription;

    bool is_outermost = thread->depth++ == 0;
    if (kind == CALL_BEGIN_CAPTURE || kind == CALL_END_CAPTURE || is_paused) {
        thread->launch.path = 0;
        return;
    }

    if (is_outermost || !thread->launch.path)
        launch_describe(thread, (kind == CALL_GRAPH || kind == CALL_BATCH ? GPU_LAUNCH_MANY : 0) |
                                    (capture_count > 0 ? GPU_LAUNCH_MAYBE_NONE : 0));
    else if (call->correlation != thread->launch.correlation)
        thread->launch.flags |= GPU_LAUNCH_MAYBE_NONE;
    else
        return;
    launch_send(thread, call->correlation);
}

static void leave(struct thread *thread, enum call_kind kind, const struct cupti_call *call)
{
    if (thread->depth == 0 || --thread->depth > 0)
        return;

    check_for_refused_tool(thread);

    bool has_succeeded = call->result && *call->result == 0;
    if (kind == CALL_BEGIN_CAPTURE && has_succeeded)
        capture_count++;
    if (kind == CALL_END_CAPTURE && capture_count > 0)
        capture_count--;

    /* Without a lock it may come out low, which is the safe side. */
    if ((kind == CALL_KERNEL || kind == CALL_GRAPH) && has_succeeded && capture_count <= 0)
        atomic_store_explicit(&sure_launches, sure_launches + 1, memory_order_relaxed);
}

static enum call_kind kind_of(uint32_t domain, uint32_t id)
{
    if (id >= CALL_ID_LIMIT || (domain != CUPTI_DOMAIN_DRIVER && domain != CUPTI_DOMAIN_RUNTIME))
        return CALL_IGNORED;
    return domain == CUPTI_DOMAIN_DRIVER ? driver_calls[id] : runtime_calls[id];
}

static void hear(void *context, uint32_t domain, uint32_t id, const void *data)
{
    const struct cupti_call *call = data;
    enum call_kind kind = kind_of(domain, id);

    (void)context;
    if (domain == CUPTI_DOMAIN_STATE && id == CUPTI_STATE_FATAL)
        fatal_error = MAXIMUM(((const struct cupti_state *)data)->error, 1);
    if (!kind || !shared)
        return;

    int saved_errno = errno;
    struct thread *thread = thread_own();
    if (thread && call->site == CUPTI_ENTERING)
        enter(thread, kind, call);
    else if (thread)
        leave(thread, kind, call);
    errno = saved_errno;
}

static int subscribe(void)
{
    struct cupti_subscriber self = {sizeof(self), SUBSCRIBER_NAME};

    if (cupti.subscribe_by_name && !cupti.subscribe_by_name(&subscriber, hear, NULL, &self))
        return CUPTI_OK;
    return cupti.subscribe(&subscriber, hear, NULL);
}

int calls_subscribe(void)
{
    int result = subscribe();
    if (result) {
        subscriber = NULL;
        return result;
    }

    subscription++;
    capture_count = 0;

    /* A version that does not have a function refuses its id. */
    cupti.enable_callback(true, subscriber, CUPTI_DOMAIN_STATE, CUPTI_STATE_FATAL);
    for (uint32_t domain = CUPTI_DOMAIN_DRIVER; domain <= CUPTI_DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 0; id < CALL_ID_LIMIT; id++) {
            if (kind_of(domain, id))
                cupti.enable_callback(true, subscriber, domain, id);
        }
    }
    return CUPTI_OK;
}

void calls_unsubscribe(void)
{
    if (subscriber)
        cupti.unsubscribe(TAKE(subscriber));
}

void calls_set_wanted(bool is_wanted)
{
    is_paused = !is_wanted;
}

uint64_t calls_sure_launches(void)
{
    return sure_launches;
}

int calls_fatal_error(void)
{
    return fatal_error;
}

/* Ruby's entry in the table of runtimes. */
#include "lib/runtime/chain/placement.h"
#include "lib/runtime/chain/stopped.h"
#include "lib/runtime/ruby/state.h"

static const struct ruby_process *places_of(const struct runtime_attachment *attachment)
{
    return (const struct ruby_process *)attachment->facts.detail;
}

static void attach(const struct runtime_attachment *attachment, struct runtime_process *process)
{
    struct ruby_process placed = *places_of(attachment);

    placed.context.entry += attachment->bias;
    placed.text = code_range_moved(placed.text, attachment->bias);
    placed.id_pages += attachment->bias;
    memcpy(process->detail, &placed, sizeof(placed));
}

static void walk_stopped(struct runtime_stopped_walk *stopped)
{
    chain_walk_stopped(&ruby_walker, stopped);
}

/* vm_exec stands for the loop, since it enters YJIT's code as well as the interpreter's. */
static void find_roles(const struct runtime_stacks *stacks, uint8_t *roles)
{
    const struct ruby_process *places = places_of(stacks->attachment);
    bool is_jit = false;

    for (size_t i = stacks->native_count; i-- > 0;) {
        uint64_t place = runtime_stacks_place(stacks, i);

        /* Unlike YJIT's, ZJIT's methods call each other natively. */
        is_jit =
            !code_range_holds(&places->text, place) &&
            (is_jit ? runtime_stacks_is_generated(stacks, i) : runtime_stacks_is_jit(stacks, i));
        if (code_range_holds(&places->entry, place) || code_range_holds(&places->cold_entry, place))
            roles[i] = NATIVE_LOOP | NATIVE_REPLACED;
        else if (loop_hints_is_loop(&stacks->attachment->facts.hints, place) || is_jit)
            roles[i] = NATIVE_REPLACED;
    }
}

/* A JIT's code stores its position only before a call that could run Ruby code, raise or wait. */
static bool is_position_stale(const struct runtime_stacks *stacks, const uint8_t *roles)
{
    for (size_t i = 0; i < stacks->native_count && !(roles[i] & NATIVE_LOOP); i++) {
        if (runtime_stacks_is_generated(stacks, i))
            return !stacks->is_asleep;
    }
    return false;
}

static enum runtime_status check(const struct runtime_stacks *stacks)
{
    AUTO_FREE uint8_t *roles = memory_zeroed(stacks->native_count + 1, 1);

    find_roles(stacks, roles);
    if (stacks->frames->count > 0 && is_position_stale(stacks, roles))
        stacks->frames->items[0].position = RUNTIME_POSITION_UNKNOWN;
    return placement_anchor(stacks, roles);
}

static void watch(const struct runtime_facts *facts, const uint64_t *detail,
                  struct runtime_watch *watch)
{
    const struct ruby_process *placed = (const struct ruby_process *)detail;

    (void)facts;
    watch->queued_lock = (struct queued_lock_watch){
        .context = placed->context,
        .context_thread = offsetof(struct ruby_context, thread),
        .thread_link = placed->layout.thread_link,
        .thread_group = RUBY_THREAD_RACTOR,
        .thread_native = RUBY_THREAD_NATIVE,
    };
    if (placed->layout.version >= RUBY_FIRST_PARKING_VERSION) {
        watch->queued_lock.native_self = RUBY_NATIVE_THREAD_ID;
        watch->queued_lock.group_number = RUBY_RACTOR_ID;
    }
}

/* Each of these sleeps on a futex, or in the main thread, in a poll for signals. */
static const struct known_wait known_waits[] = {
    {"Kernel#sleep", CAUSE_TIMER},
    {"Kernel.sleep", CAUSE_TIMER},
    {"Thread::Queue#pop", CAUSE_CHANNEL},
    {"Thread::SizedQueue#pop", CAUSE_CHANNEL},
    {"Thread::SizedQueue#push", CAUSE_CHANNEL},
    {"Thread::Mutex#lock", CAUSE_LOCK},
    {"Thread::Mutex#synchronize", CAUSE_LOCK},
    {"Thread::Mutex#sleep", CAUSE_LOCK},
    {"Monitor#enter", CAUSE_LOCK},
    {"Monitor#synchronize", CAUSE_LOCK},
    {"Thread#join", CAUSE_LOCK},
    {"Thread#value", CAUSE_LOCK},
    {0},
};

const struct runtime ruby_runtime = {
    .supported_versions = "optimized builds of Ruby 3.1 to 4.0",
    .library_prefix = "libruby",
    .known_waits = known_waits,
    .watch = watch,
    .attach = attach,
    .walk_stopped = walk_stopped,
    .find_roles = find_roles,
    .check = check,
};

#include "daemon/collector/sources/waits/blocked.h"

#include <bpf/bpf.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/sources/waits/causes.h"
#include "daemon/collector/sources/waits/rivals.h"
#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/overrun.h"

#define PREVIEW_INTERVAL (100 * MILLISECOND)
#define PREVIEW_AGE_LIMIT (10 * SECOND)
/* Previews take no more than this part of the time. */
#define PREVIEW_TIME_RATIO 500

#define RESOURCE "the memory for blocked threads"
/* For the threads and their listings. A thread takes this much, with its places in our tables. */
#define THREADS_SIZE_LIMIT (48U << 20)
#define THREAD_SIZE 160
#define ENTRY_BUDGET (768U << 10)
#define READING_LIMIT 128
#define TRY_LIMIT 3
/* Short enough for a scraper that allows three seconds beyond the profile's length. */
#define READING_PATIENCE (1500 * MILLISECOND)
/* From a switch-in until its sample is in the ring. */
#define RESUMPTION_LATENCY (2 * MILLISECOND)
#define DROPPED_MINIMUM 256
/* Half of the kernel's buffer. A task whose output overflowed that would be visited twice. */
#define ITERATOR_READ_SIZE 16384

struct blocked_thread {
    uint32_t tid;
    uint64_t wait_id;
    uint32_t pid;
    uint64_t tenant;
    uint64_t round;
    /* What the iterator wrote, while another walk may be needed. */
    struct buffer listing;
    unsigned tries;
    bool is_queued;
    bool is_omitted;
    /* In `stacks`. It has no stack until it has been walked. */
    struct profile_total total;
    enum wait_cause cause;
};

static void queue(struct blocked *blocked, struct blocked_thread *thread)
{
    thread->is_queued = true;
    vector_push(&blocked->unread, thread->tid);
}

static void drop_listing(struct blocked *blocked, struct blocked_thread *thread)
{
    holdings_change(&blocked->sizes, thread->tenant, -(ssize_t)thread->listing.count);
    vector_deinit(&thread->listing);
}

static void drop(struct blocked *blocked, struct blocked_thread *thread)
{
    blocked->dropped_count++;
    map_remove(&blocked->threads, thread->tid);
    drop_listing(blocked, thread);
    holdings_change(&blocked->sizes, thread->tenant, -THREAD_SIZE);
    free(thread);
}

struct place {
    /* A pid, or a tid. */
    uint32_t id;
    uint32_t number;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *first = left;
    const struct place *second = right;

    return (first->number < second->number) - (first->number > second->number);
}

/* Each process has its first thread walked before any has its second, so none waits for a crowd. */
static void take_turns(struct blocked *blocked)
{
    AUTO_TABLE TABLE(struct place) processes;
    AUTO_VECTOR VECTOR(struct place) places = {0};

    table_init_keyed(&processes, offsetof(struct place, number));
    vector_for_each(&blocked->unread, tid) {
        const struct blocked_thread *thread = map_get(&blocked->threads, *tid);
        uint32_t index = table_intern(&processes, &(struct place){thread ? thread->pid : 0});

        vector_push(&places, (struct place){*tid, processes.items[index].number++});
    }

    vector_sort(&places, compare_places);
    for (size_t i = 0; i < places.count; i++)
        blocked->unread.items[i] = places.items[i].id;
}

/*
 * Runs the iterator over the waiting threads. `take` gets what it has written so far, and returns
 * whether that began with a whole record, which it has taken.
 */
static void visit(struct blocked *blocked, bool (*take)(void *context, struct cursor *output),
                  void *context)
{
    AUTO_CLOSE int iterator =
        bpf_iter_create(bpf_link__fd(blocked->parts->bpf->links.visit_waiting));
    AUTO_BUFFER struct buffer output = {0};

    while (iterator >= 0) {
        vector_reserve(&output, ITERATOR_READ_SIZE);
        ssize_t size = read(iterator, output.items + output.count, ITERATOR_READ_SIZE);

        if (size == 0)
            return;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            break;
        output.count += (size_t)MAXIMUM(size, 0);

        struct cursor rest = cursor_over(output.items, output.count);
        for (struct cursor next = rest; take(context, &next);)
            rest = next;
        vector_remove(&output, 0, output.count - rest.left);
    }
    blocked->parts->incidents->counts[LOSS_SWITCH_MISSED]++;
}

static bool take_listing(void *context, struct cursor *output)
{
    struct blocked *blocked = context;
    const uint8_t *start = output->next;
    struct sample_record record = cursor_value(output, struct sample_record);

    cursor_take_array(output, record.kernel_frame_count, sizeof(uint64_t));
    if (output->failed)
        return false;

    struct blocked_thread *thread = map_get(&blocked->threads, record.wait.tid);
    uint64_t tenant = task_tenant(&record.task);
    if (thread)
        drop(blocked, thread);
    if (!holdings_may_add(&blocked->sizes, tenant, THREADS_SIZE_LIMIT)) {
        record.task.comm[COMM_SIZE - 1] = '\0';
        profile_add_overrun(blocked->stacks->profile, record.task.comm, RESOURCE, CUT_STACKS);
        return true;
    }

    thread = NEW(struct blocked_thread);
    *thread = (struct blocked_thread){record.wait.tid, record.wait.id, record.task.pid, tenant};
    map_set(&blocked->threads, thread->tid, thread);
    thread->is_omitted = wait_amounts_omits(&record.task);
    if (!thread->is_omitted) {
        buffer_append(&thread->listing, start, (size_t)(output->next - start));
        queue(blocked, thread);
    }
    holdings_change(&blocked->sizes, tenant, (ssize_t)(THREAD_SIZE + thread->listing.count));
    return true;
}

static void list_waits(struct blocked *blocked, uint64_t threshold)
{
    volatile struct sampler_controls *controls = blocked->parts->controls;
    uint64_t now = clock_now();

    controls->claim_until = 0;
    controls->listing_threshold = threshold;
    visit(blocked, take_listing, blocked);
    controls->known_until = now;
    take_turns(blocked);
}

/* Its files must be open when a slice that has its frames is named, however much later that is. */
static void keep_file(struct blocked *blocked, uint32_t handle, uint64_t time)
{
    struct file *file = files_get(blocked->parts->files, handle);
    if (!file)
        return;

    file->last_sampled = MAXIMUM(file->last_sampled, time);
    file->last_used = MAXIMUM(file->last_used, time + blocked->parts->request->window);
}

static void take_walk(void *source, struct sample *sample)
{
    struct blocked *blocked = source;
    const struct stacks *stacks = sample->stacks;
    struct blocked_thread *thread = map_get(&blocked->threads, stacks->record.wait.tid);

    blocked->reading_count--;
    if (!thread || thread->wait_id != stacks->record.wait.id)
        return;

    thread->total = recorder_describe(blocked->parts->recorder, stacks, blocked->stacks);
    thread->cause =
        causes_find(blocked->parts, stacks, blocked->stacks->profile, thread->total.stack);

    keep_file(blocked, stacks->process->perf_map, stacks->record.time);
    vector_for_each(&stacks->user_frames, frame) {
        const struct mapping *mapping = stacks_mapping(stacks, frame->address);
        if (mapping && mapping->file)
            keep_file(blocked, mapping->file->handle, stacks->record.time);
    }

    bool may_do_better = thread->total.loss || clock_now() >= sample->deadline;
    vector_for_each(&stacks->chains, chain)
        may_do_better |= chain->status == RUNTIME_UNREADABLE;
    if (!may_do_better || ++thread->tries == TRY_LIMIT)
        drop_listing(blocked, thread);
}

static void start_walks(struct blocked *blocked)
{
    while (blocked->unread.count > 0 && blocked->reading_count < READING_LIMIT) {
        uint32_t tid = blocked->unread.items[--blocked->unread.count];
        struct blocked_thread *thread = map_get(&blocked->threads, tid);
        if (!thread || !thread->is_queued)
            continue;

        struct cursor listing = cursor_over(thread->listing.items, thread->listing.count);
        struct stacks *stacks = stacks_create(listing, false, &(struct cursor){0});
        thread->is_queued = false;
        if (!stacks)
            continue;

        stacks->origin = STACKS_OF_STOPPED_THREAD;
        stacks->is_from_scheduler = true;
        stacks->is_asleep = stacks->record.wait.state == WAIT_SLEEP;
        stacks->record.time = clock_now();
        blocked->reading_count++;

        struct stacks *rival = rivals_prepare(blocked->parts->processes, &stacks->record);
        pipeline_submit(
            blocked->parts->pipeline,
            (struct sample){stacks, .bystander = rival, .add = take_walk, .source = blocked});
    }
}

static struct profile_total describe_unread(struct slice *slice, const struct wait_claim *claim)
{
    struct tenant_labels tenant = {claim->comm, .user = claim->user};
    enum detail detail = ledger_admit(&slice->ledger, slice->profile, &tenant);

    if (detail >= DETAIL_PROGRAM)
        return budgets_add_folded(slice->profile, &tenant, detail);
    return (struct profile_total){
        .stack = profile_add_loss_root(slice->profile, LOSS_WAIT_UNREAD),
        .labels = recorder_add_process_labels(slice->profile, claim->pid, claim->user, claim->comm),
        .loss = LOSS_WAIT_UNREAD,
    };
}

static void add_claim(struct blocked *blocked, struct profile_copier *copier, struct slice *slice,
                      struct wait_claim claim)
{
    struct blocked_thread *thread = map_get(&blocked->threads, claim.span.tid);
    bool is_known = thread && thread->wait_id == claim.span.id;

    if (is_known)
        thread->round = blocked->round;
    if (claim.span.begin >= slice->end || (thread && thread->is_omitted))
        return;

    struct profile_total total = is_known && thread->total.stack
                                     ? ledger_copy_total(&slice->ledger, copier, thread->total)
                                     : describe_unread(slice, &claim);
    struct wait_stretch stretch = {
        &claim.span,    slice->end, slice->end - claim.span.begin,         claim.pid,
        claim.span.tid, claim.user, is_known ? thread->cause : CAUSE_OTHER};
    wait_amounts_add(blocked->parts, slice, total, &stretch);
}

/* Where the claims of one round go. */
struct claiming {
    struct blocked *blocked;
    struct profile_copier *copier;
    struct slice *slice;
};

static bool take_claim(void *context, struct cursor *output)
{
    const struct claiming *claiming = context;
    struct wait_claim claim = cursor_value(output, struct wait_claim);

    if (!output->failed)
        add_claim(claiming->blocked, claiming->copier, claiming->slice, claim);
    return !output->failed;
}

static void claim_waits(struct blocked *blocked, struct slice *slice)
{
    AUTO_COPIER struct profile_copier copier;

    blocked->parts->controls->claim_until = slice->end;
    blocked->round++;

    profile_copier_init(&copier, slice->profile, blocked->stacks->profile);
    visit(blocked, take_claim, &(struct claiming){blocked, &copier, slice});
    profile_copy_overruns(slice->profile, blocked->stacks->profile);

    for (size_t i = 1; i < blocked->stacks->profile->modules.count; i++) {
        if (copier.modules[i])
            keep_file(blocked, blocked->stacks->profile->modules.items[i].file, slice->end - 1);
    }
}

static void drop_woken(struct blocked *blocked)
{
    struct blocked_thread *thread;

    map_for_each(&blocked->threads, thread) {
        if (thread->round != blocked->round)
            drop(blocked, thread);
        else if (thread->tries > 0 && thread->listing.count > 0 && !thread->is_queued)
            queue(blocked, thread);
    }
}

static void compact(struct blocked *blocked)
{
    bool is_short_of_room = blocked->dropped_count > 0 && blocked->budgets.used > ENTRY_BUDGET / 4;
    if (!is_short_of_room && blocked->dropped_count < blocked->threads.count + DROPPED_MINIMUM)
        return;

    AUTO_PROFILE struct profile *old = blocked->stacks->profile;
    AUTO_COPIER struct profile_copier copier;
    struct blocked_thread *thread;

    blocked->stacks->profile = profile_create();
    blocked->dropped_count = 0;
    profile_copier_init(&copier, blocked->stacks->profile, old);
    ledger_restart(&blocked->stacks->ledger);
    map_for_each(&blocked->threads, thread) {
        if (thread->total.stack)
            thread->total = ledger_copy_total(&blocked->stacks->ledger, &copier, thread->total);
    }
}

void blocked_init(struct blocked *blocked, const struct source_parts *parts)
{
    *blocked = (struct blocked){parts};
    budgets_init(&blocked->budgets, ENTRY_BUDGET, RESOURCE);
    blocked->stacks = slice_create(&blocked->budgets);

    /* Most of these will still be there at the end of the first window, so they get a head start.
     */
    list_waits(blocked, 0);
    start_walks(blocked);
}

/*
 * A stepper's names are read from its process, so they are lost for a wait that ends only as that
 * process exits. While such a process is young, its waits are walked early, and ever less often.
 */
static uint64_t next_preview(const struct blocked *blocked)
{
    uint64_t met_at = blocked->parts->attachments->stepper_met_at;
    uint64_t last = MAXIMUM(blocked->previewed_at, met_at);
    uint64_t due = blocked->previewed_at + MAXIMUM(blocked->preview_time * PREVIEW_TIME_RATIO,
                                                   PREVIEW_INTERVAL + (last - met_at) / 2);

    return met_at && last < met_at + PREVIEW_AGE_LIMIT ? due : FOREVER;
}

static void preview(struct blocked *blocked)
{
    volatile struct sampler_controls *controls = blocked->parts->controls;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

    controls->lists_only_stepped = true;
    list_waits(blocked, PREVIEW_INTERVAL / 2);
    controls->lists_only_stepped = false;
    blocked->preview_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    blocked->previewed_at = clock_now();
}

static bool needs_waits(const struct blocked *blocked, const struct slice *slice)
{
    return slice->ends_at_boundary && slice->end > blocked->claimed_until;
}

struct slice *blocked_first_slice(const struct blocked *blocked, uint64_t begin, uint64_t end)
{
    struct slices *slices = blocked->parts->slices;
    struct slice *last = slices_at(slices, MINIMUM(end, slices->stop_time - 1));

    vector_for_each(&slices->open, slice) {
        if (needs_waits(blocked, *slice) && begin < (*slice)->end && (*slice)->end <= end)
            return *slice;
    }
    return begin < slices->stop_time ? last : NULL;
}

struct wait_preview blocked_find_preview(const struct blocked *blocked,
                                         const struct wait_span *span)
{
    const struct blocked_thread *thread = map_get(&blocked->threads, span->tid);

    if (!thread || thread->wait_id != span->id || !thread->total.stack)
        return (struct wait_preview){0};
    return (struct wait_preview){blocked->stacks->profile, thread->total, thread->cause};
}

static struct slice *first_in_need(const struct blocked *blocked)
{
    vector_for_each(&blocked->parts->slices->open, slice) {
        if (needs_waits(blocked, *slice))
            return *slice;
    }
    return NULL;
}

uint64_t blocked_advance(struct blocked *blocked, uint64_t drained_until)
{
    struct slice *slice = first_in_need(blocked);

    if (blocked->stage == BLOCKED_CLAIMED && drained_until >= blocked->deadline) {
        blocked->claimed_until = slice->end;
        slice = first_in_need(blocked);
        blocked->stage = BLOCKED_IDLE;
    }

    /* No cut can shorten a slice once a later time has been placed. */
    if (blocked->stage == BLOCKED_IDLE && slice && clock_now() >= slice->end &&
        blocked->parts->slices->latest + 1 >= slice->end) {
        /* A young wait is left to the next slice, if there is to be one. */
        bool is_last = slice->end == blocked->parts->slices->stop_time;
        list_waits(blocked, is_last ? 0 : blocked->parts->controls->wait_threshold);
        blocked->stage = BLOCKED_READING;
        blocked->deadline = clock_now() + READING_PATIENCE;
    }

    if (blocked->stage == BLOCKED_IDLE && clock_now() >= next_preview(blocked))
        preview(blocked);
    start_walks(blocked);

    if (blocked->stage == BLOCKED_READING &&
        (blocked->reading_count == 0 || clock_now() >= blocked->deadline)) {
        claim_waits(blocked, slice);
        drop_woken(blocked);
        compact(blocked);
        blocked->stage = BLOCKED_CLAIMED;
        blocked->deadline = clock_now() + RESUMPTION_LATENCY;
    }
    return slice ? slice->end - 1 : FOREVER;
}

uint64_t blocked_deadline(const struct blocked *blocked)
{
    const struct slice *slice = first_in_need(blocked);

    if (blocked->stage != BLOCKED_IDLE)
        return blocked->deadline;
    return MINIMUM(slice ? slice->end + RESUMPTION_LATENCY : FOREVER, next_preview(blocked));
}

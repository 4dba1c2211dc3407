#include "daemon/collector/sources/waits/blocked.h"

#include "daemon/collector/pipeline/totals.h"
#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

#define THREAD_LIMIT 262144
#define READING_LIMIT 128
#define TRY_LIMIT 3
/* Short enough for a scraper that allows three seconds beyond the profile's length. */
#define READING_PATIENCE (1500 * MILLISECOND)
/* From a switch-in until its sample is in the ring. */
#define RESUMPTION_LATENCY (2 * MILLISECOND)
#define DROPPED_MINIMUM 256

struct blocked_thread {
    uint32_t tid;
    uint64_t wait_id;
    uint64_t round;
    /* What the iterator wrote, while another walk may be needed. */
    struct buffer listing;
    unsigned tries;
    bool is_queued;
    bool is_omitted;
    /* In `stacks`. It has no stack until it has been walked. */
    struct profile_total total;
};

static void queue(struct blocked *blocked, struct blocked_thread *thread)
{
    thread->is_queued = true;
    vector_push(&blocked->unread, thread->tid);
}

static void drop(struct blocked *blocked, struct blocked_thread *thread)
{
    blocked->dropped_count++;
    map_remove(&blocked->threads, thread->tid);
    vector_deinit(&thread->listing);
    free(thread);
}

static void visit(struct blocked *blocked, struct buffer *output)
{
    if (sampler_visit_waiting(blocked->sampler, output))
        blocked->pipeline->incidents[LOSS_SWITCH_MISSED]++;
}

static void list_waits(struct blocked *blocked, uint64_t threshold)
{
    volatile struct sampler_controls *controls = sampler_controls(blocked->sampler);
    AUTO_BUFFER struct buffer output = {0};
    uint64_t now = clock_now();

    controls->claim_until = 0;
    controls->listing_threshold = threshold;
    visit(blocked, &output);
    controls->known_until = now;

    for (struct cursor cursor = cursor_over(output.items, output.count); cursor.left > 0;) {
        const uint8_t *start = cursor.next;
        struct sample_record record = cursor_value(&cursor, struct sample_record);
        struct blocked_thread *thread = map_get(&blocked->threads, record.wait.tid);

        cursor_take_array(&cursor, record.kernel_frame_count, sizeof(uint64_t));
        if (thread)
            drop(blocked, thread);
        if (cursor.failed || blocked->threads.count == THREAD_LIMIT)
            continue;

        thread = NEW(struct blocked_thread);
        *thread = (struct blocked_thread){record.wait.tid, record.wait.id};
        map_set(&blocked->threads, thread->tid, thread);
        thread->is_omitted = totals_omits_waits(&record.task);
        if (thread->is_omitted)
            continue;

        buffer_append(&thread->listing, start, (size_t)(cursor.next - start));
        queue(blocked, thread);
    }
}

static void start_walks(struct blocked *blocked)
{
    while (blocked->unread.count > 0 && blocked->reading_count < READING_LIMIT) {
        uint32_t tid = blocked->unread.items[--blocked->unread.count];
        struct blocked_thread *thread = map_get(&blocked->threads, tid);
        if (!thread || !thread->is_queued)
            continue;

        struct sample *sample =
            sample_create(cursor_over(thread->listing.items, thread->listing.count), false);
        thread->is_queued = false;
        if (!sample)
            continue;

        sample->is_blocked = true;
        sample->record.time = clock_now();
        blocked->reading_count++;
        pipeline_submit(blocked->pipeline, sample);
    }
}

/* Its files must be open when a slice that has its frames is named, however much later that is. */
static void keep_file(struct blocked *blocked, uint32_t handle, uint64_t time)
{
    struct file *file = files_get(blocked->pipeline->recorder.files, handle);
    if (!file)
        return;

    file->last_sampled = MAXIMUM(file->last_sampled, time);
    file->last_used = MAXIMUM(file->last_used, time + blocked->pipeline->slices->request->window);
}

static void take_walk(struct blocked *blocked, const struct sample *sample)
{
    struct blocked_thread *thread = map_get(&blocked->threads, sample->record.wait.tid);
    if (!thread || thread->wait_id != sample->record.wait.id)
        return;

    thread->total = recorder_describe(&blocked->pipeline->recorder, sample, blocked->stacks);

    keep_file(blocked, sample->process->perf_map, sample->record.time);
    vector_for_each(&sample->user_frames, frame) {
        const struct mapping *mapping = sample_mapping(sample, frame->address);
        if (mapping && mapping->file)
            keep_file(blocked, mapping->file->handle, sample->record.time);
    }

    bool may_do_better = thread->total.loss || sample->record.python_status == PYTHON_UNREADABLE ||
                         clock_now() >= sample->deadline;
    if (!may_do_better || ++thread->tries == TRY_LIMIT)
        vector_deinit(&thread->listing);
}

static void add_claim(struct blocked *blocked, struct profile_copier *copier, struct slice *slice,
                      struct wait_claim claim)
{
    struct blocked_thread *thread = map_get(&blocked->threads, claim.span.tid);
    bool is_known = thread && thread->wait_id == claim.span.id;
    struct profile_total total = {.loss = LOSS_WAIT_UNREAD};

    if (is_known)
        thread->round = blocked->round;
    if (claim.span.begin >= slice->end || (thread && thread->is_omitted))
        return;

    if (profile_is_full(slice->profile))
        total.loss = LOSS_PROFILE_FULL;
    if (is_known && thread->total.stack && total.loss != LOSS_PROFILE_FULL) {
        total = profile_copy_total(copier, thread->total);
    } else {
        total.stack = profile_add_loss_root(slice->profile, total.loss);
        total.labels =
            recorder_add_process_labels(slice->profile, claim.pid, claim.user, claim.comm);
    }

    uint64_t length = slice->end - claim.span.begin;
    total.count = 1;
    totals_add_wait(
        slice, total, claim.span.state,
        (struct trace_event){slice->end, length, length, .pid = claim.pid, .tid = claim.span.tid});
}

static void claim_waits(struct blocked *blocked, struct slice *slice)
{
    AUTO_BUFFER struct buffer output = {0};
    AUTO_COPIER struct profile_copier copier;

    sampler_controls(blocked->sampler)->claim_until = slice->end;
    visit(blocked, &output);
    blocked->round++;

    profile_copier_init(&copier, slice->profile, blocked->stacks);
    for (struct cursor cursor = cursor_over(output.items, output.count); cursor.left > 0;)
        add_claim(blocked, &copier, slice, cursor_value(&cursor, struct wait_claim));

    for (size_t i = 1; i < blocked->stacks->modules.count; i++) {
        if (copier.modules[i])
            keep_file(blocked, blocked->stacks->modules.items[i].file, slice->end - 1);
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
    if (blocked->dropped_count < blocked->threads.count + DROPPED_MINIMUM)
        return;

    AUTO_PROFILE struct profile *old = blocked->stacks;
    AUTO_COPIER struct profile_copier copier;
    struct blocked_thread *thread;

    blocked->stacks = profile_create();
    blocked->dropped_count = 0;
    profile_copier_init(&copier, blocked->stacks, old);
    map_for_each(&blocked->threads, thread)
        thread->total = profile_copy_total(&copier, thread->total);
}

void blocked_start(struct blocked *blocked)
{
    /* Most of these will still be there at the end of the first window, so they get a head start.
     */
    blocked->stacks = profile_create();
    list_waits(blocked, 0);
    start_walks(blocked);
}

static struct slice *first_in_need(const struct blocked *blocked)
{
    vector_for_each(&blocked->pipeline->slices->open, slice) {
        if ((*slice)->needs_waits)
            return *slice;
    }
    return NULL;
}

static void take_walks(struct blocked *blocked)
{
    vector_for_each(&blocked->pipeline->blocked, sample) {
        take_walk(blocked, *sample);
        sample_destroy(*sample);
        blocked->reading_count--;
    }
    blocked->pipeline->blocked.count = 0;
}

void blocked_advance(struct blocked *blocked, uint64_t drained_until)
{
    struct slice *slice = first_in_need(blocked);

    if (blocked->stage == BLOCKED_CLAIMED && drained_until >= blocked->deadline) {
        slice->needs_waits = false;
        slice = first_in_need(blocked);
        blocked->stage = BLOCKED_IDLE;
    }

    /* No cut can shorten a slice once a later time has been placed. */
    if (blocked->stage == BLOCKED_IDLE && slice && clock_now() >= slice->end &&
        blocked->pipeline->slices->latest + 1 >= slice->end) {
        /* A young wait is left to the next slice, if there is to be one. */
        bool is_last = slice->end == blocked->pipeline->slices->stop_time;
        list_waits(blocked, is_last ? 0 : sampler_controls(blocked->sampler)->wait_threshold);
        blocked->stage = BLOCKED_READING;
        blocked->deadline = clock_now() + READING_PATIENCE;
    }

    take_walks(blocked);
    start_walks(blocked);

    if (blocked->stage == BLOCKED_READING &&
        (blocked->reading_count == 0 || clock_now() >= blocked->deadline)) {
        claim_waits(blocked, slice);
        drop_woken(blocked);
        compact(blocked);
        blocked->stage = BLOCKED_CLAIMED;
        blocked->deadline = clock_now() + RESUMPTION_LATENCY;
    }
}

uint64_t blocked_deadline(const struct blocked *blocked)
{
    const struct slice *slice = first_in_need(blocked);

    if (blocked->stage != BLOCKED_IDLE)
        return blocked->deadline;
    return slice ? slice->end + RESUMPTION_LATENCY : FOREVER;
}

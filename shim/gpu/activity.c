#include "shim/gpu/activity.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"
#include "shim/common/memory.h"
#include "shim/gpu/cupti.h"
#include "shim/gpu/keys.h"

#define BUFFER_SIZE (64U << 10)
#define BUFFER_LIMIT 1024
#define SMALLEST_KERNEL_RECORD 200
#define FULL_CAPACITY (BUFFER_SIZE / SMALLEST_KERNEL_RECORD)

/* A graph may bring nothing larger than a copy's or a memset's record. */
#define SMALLEST_RECORD 80

/*
 * CUPTI holds a buffer back while any of its work is unfinished, which on a busy device is until
 * after it is full. So each is limited to the records of about this long.
 */
#define BUFFER_SPAN (100 * MILLISECOND)

/* Earlier versions may crash if they are refused a buffer. */
#define FIRST_VERSION_TO_TAKE_REFUSAL 27

/*
 * This is 13.1 Update 1. In earlier versions, a graph's work has wrong correlation ids in every
 * session after the first. Before 13.0 Update 1, disabling the tracing of kernels can deadlock too.
 */
#define FIRST_VERSION_TO_RESTART 130101

/* Fewer launches than this with no record may be graphs that hold no work. */
#define SUSPICIOUS_LAUNCH_COUNT 8

struct loan {
    /* First, since a tool that takes over gets our buffers back, and may pass them to free(). */
    uint8_t bytes[BUFFER_SIZE];
    /* Its own address, scrambled, since another tool's buffer may come back to us too. */
    uint64_t mark;
    uint64_t capacity;
};

static const uint32_t kinds[] = {CUPTI_KIND_KERNEL, CUPTI_KIND_COPY, CUPTI_KIND_MEMSET,
                                 CUPTI_KIND_PEER_COPY};

#define COPY_NAME(kind) "Memcpy " #kind,
static const char *const copy_names[] = {"Memcpy", CUPTI_COPY_KINDS(COPY_NAME)};

static uint32_t version;
static uint64_t clock_offset;
static _Atomic uint64_t loan_count;
/* Work that ended before this time is discarded. */
static _Atomic uint64_t wanted_since;
/* In records: what lately lasted for a span. */
static _Atomic uint64_t usual_capacity;
/* Requests and returns: signs that the buffers are still ours. */
static _Atomic uint64_t sign_count;

/* It never steps, but reads like CUPTI's own wall clock, which a tool that follows us expects. */
static uint64_t read_clock(void)
{
    return clock_now() + clock_offset;
}

/* Follows the rate of records rather than of calls, since one graph brings many. */
static uint64_t choose_capacity(void)
{
    static _Atomic uint64_t last_lent_at;
    uint64_t now = clock_now();
    uint64_t lasted = now - atomic_exchange(&last_lent_at, now);
    uint64_t capacity = usual_capacity * BUFFER_SPAN / MAXIMUM(lasted, BUFFER_SPAN / 2);

    capacity = MAXIMUM(capacity, 1UL);
    capacity = MINIMUM(capacity, (uint64_t)FULL_CAPACITY);
    usual_capacity = capacity;

    /* When buffers run short, late records are better than none. */
    return loan_count < BUFFER_LIMIT / 2 ? capacity : FULL_CAPACITY;
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    bool may_lend = loan_count < BUFFER_LIMIT || version < FIRST_VERSION_TO_TAKE_REFUSAL;
    struct loan *loan = may_lend ? malloc(sizeof(*loan)) : NULL;

    *buffer = loan ? loan->bytes : NULL;
    *size = loan ? BUFFER_SIZE : 0;
    *record_limit = 0;
    sign_count++;
    if (loan) {
        loan->mark = hash_mix(GPU_MAGIC, (uintptr_t)loan);
        loan->capacity = choose_capacity();
        *record_limit = loan->capacity < FULL_CAPACITY ? loan->capacity : 0;
        loan_count++;
    }
}

/* Returns the work's name, or NULL for a record of some other kind. */
static const char *convert(const void *record, struct gpu_work *work)
{
    const struct cupti_kernel *kernel = record;
    const struct cupti_transfer *transfer = record;
    uint32_t kind = *(const uint32_t *)record;

    if (kind == CUPTI_KIND_KERNEL) {
        *work = (struct gpu_work){kernel->begin,       kernel->end,         0,
                                  kernel->correlation, kernel->correlation, kernel->device,
                                  kernel->stream};
        return kernel->name && *kernel->name ? kernel->name : "[unnamed kernel]";
    }
    if (kind != CUPTI_KIND_COPY && kind != CUPTI_KIND_MEMSET && kind != CUPTI_KIND_PEER_COPY)
        return NULL;

    uint32_t id = kind == CUPTI_KIND_PEER_COPY ? transfer->peer_correlation : transfer->correlation;
    *work = (struct gpu_work){transfer->begin,  transfer->end,   0, id, id,
                              transfer->device, transfer->stream};
    if (kind == CUPTI_KIND_COPY && transfer->runtime_correlation)
        work->correlation = transfer->runtime_correlation;

    if (kind == CUPTI_KIND_MEMSET)
        return "Memset";
    return copy_names[transfer->copy_kind < ARRAY_SIZE(copy_names) ? transfer->copy_kind : 0];
}

static void send_work(struct gpu_work work, const char *name)
{
    if (wanted_since == FOREVER)
        return;
    if (work.begin == 0 || work.end < work.begin) {
        buffer_count(GPU_UNTIMED_WORK, 1);
        return;
    }

    work.begin -= clock_offset;
    work.end -= clock_offset;
    if (work.end < wanted_since)
        return;

    work.name = key_of_name(GPU_RECORD_NAME, key_salt(shared->epoch), 0, name);

    struct reservation reservation;
    struct gpu_work *record = buffer_reserve(&reservation, GPU_RECORD_WORK, sizeof(work));
    if (record) {
        *record = work;
        buffer_commit(&reservation);
    } else {
        buffer_count(GPU_DROPPED_WORK, 1);
        buffer_count(GPU_DROPPED_TIME, work.end - work.begin);
    }
}

static void count_dropped(void *context, uint32_t stream)
{
    size_t dropped = 0;

    if (cupti.count_dropped(context, stream, &dropped) == CUPTI_OK && wanted_since != FOREVER)
        buffer_count(GPU_DROPPED_BY_DRIVER, dropped);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    struct loan *loan = (struct loan *)buffer;
    uint64_t count = 0;

    /* Another tool's records are left alone too, since their times are of its clock. */
    sign_count++;
    if (!shared || !buffer || size != BUFFER_SIZE || !memory_is_readable((uintptr_t)&loan->mark) ||
        loan->mark != hash_mix(GPU_MAGIC, (uintptr_t)loan))
        return;

    for (void *record = NULL; used > 0 && cupti.next_record(buffer, used, &record) == CUPTI_OK;) {
        struct gpu_work work;
        const char *name = convert(record, &work);

        if (name)
            send_work(work, name);
        count++;
    }

    /* A flush cut it short, so it lasted no longer for being larger. */
    if (count < loan->capacity / 2)
        usual_capacity = count;

    count_dropped(context, stream);
    *(volatile uint64_t *)&loan->mark = 0;
    free(loan);
    loan_count--;
}

int activity_register(void)
{
    clock_offset = clock_to_unix(0);
    cupti.get_version(&version);
    cupti.set_clock(read_clock);
    return cupti.set_buffers(lend_buffer, take_buffer);
}

bool activity_can_restart(void)
{
    return version >= FIRST_VERSION_TO_RESTART;
}

int activity_start(void)
{
    int result = CUPTI_OK;

    for (size_t i = 0; !result && i < ARRAY_SIZE(kinds); i++)
        result = cupti.enable(kinds[i]);
    return result;
}

void activity_stop(void)
{
    /* In this order, since turning a kind off may discard what the device still holds of it. */
    activity_flush_all();
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (kinds[i] != CUPTI_KIND_KERNEL || activity_can_restart())
            cupti.disable(kinds[i]);
    }
    activity_recall_buffers();
}

void activity_set_wanted(bool is_wanted)
{
    wanted_since = is_wanted ? clock_now() : FOREVER;
}

void activity_flush(void)
{
    cupti.flush(0);
    count_dropped(NULL, 0);
}

void activity_flush_all(void)
{
    cupti.flush(CUPTI_FLUSH_FORCED);
    count_dropped(NULL, 0);
}

void activity_recall_buffers(void)
{
    if (loan_count > 0)
        activity_flush_all();
}

/* Asks for the records that describe the devices, and sees who is asked for a buffer. */
bool activity_was_taken_while_stopped(void)
{
    uint64_t signs_before = sign_count;

    if (!cupti.enable_and_dump || cupti.enable_and_dump(CUPTI_KIND_DEVICE))
        return false;

    cupti.flush(0);
    cupti.disable(CUPTI_KIND_DEVICE);
    return sign_count == signs_before;
}

static uint64_t launches_since_sign(uint64_t launch_count)
{
    static uint64_t last_sign_count;
    static uint64_t launches_at_last_sign;
    uint64_t signs = sign_count;

    if (signs != last_sign_count)
        launches_at_last_sign = launch_count;
    last_sign_count = signs;
    return launch_count - MINIMUM(launch_count, launches_at_last_sign);
}

/*
 * Buffers that are on loan may be filling, so silence counts only past what they could hold. That
 * follows from their size, since CUPTI may ignore the limit on their records.
 */
bool activity_is_taken(uint64_t launch_count, unsigned patience_in_ticks)
{
    static unsigned suspicious_ticks;
    uint64_t room = SUSPICIOUS_LAUNCH_COUNT + loan_count * (BUFFER_SIZE / SMALLEST_RECORD);

    suspicious_ticks = launches_since_sign(launch_count) >= room ? suspicious_ticks + 1 : 0;
    return suspicious_ticks > patience_in_ticks;
}

bool activity_is_still_ours(uint64_t launch_count)
{
    if (launches_since_sign(launch_count) == 0)
        return true;

    /* Force is the last resort, since it would cost another tool its unfinished records. */
    cupti.flush(0);
    if (launches_since_sign(launch_count) > 0 && loan_count > 0)
        cupti.flush(CUPTI_FLUSH_FORCED);
    return launches_since_sign(launch_count) == 0;
}

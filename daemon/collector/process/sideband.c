#include "daemon/collector/process/sideband.h"

#include <sys/sysmacros.h>

#include "lib/base/clock.h"
#include "lib/base/cursor.h"

#define KERNEL_MINOR_BITS 20

/* The fixed parts of the kernel's records. Each record ends with its time. */
struct task_record {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t tid;
    uint32_t parent_tid;
};

struct mmap_record {
    uint32_t pid;
    uint32_t tid;
    uint64_t address;
    uint64_t length;
    uint64_t offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    uint32_t protection;
    uint32_t flags;
};

struct symbol_record {
    uint64_t address;
    uint32_t length;
    uint16_t type;
    uint16_t flags;
};

struct record {
    uint64_t time;
    struct cursor bytes;
};

struct record_list {
    VECTOR_FIELDS(struct record);
};

void sideband_init(struct sideband *sideband, struct cpus *cpus, struct moves *moves,
                   struct kernel_code *kernel, struct processes *processes,
                   struct incidents *incidents)
{
    *sideband =
        (struct sideband){cpus, moves, kernel, processes, incidents, .mapped_at = clock_now()};
}

static bool next_record(struct cursor *cursor, struct record *record)
{
    struct cursor ahead = *cursor;
    size_t size = cursor_value(&ahead, struct perf_event_header).size;

    record->bytes = cursor_split(cursor, size);
    struct cursor trailer = cursor_at(record->bytes, size - sizeof(record->time));
    record->time = cursor_u64(&trailer);
    return !trailer.failed;
}

static int compare_records(const void *left, const void *right)
{
    const struct record *first = left;
    const struct record *second = right;

    if (first->time != second->time)
        return COMPARE(first->time, second->time);
    return COMPARE(first->bytes.next, second->bytes.next);
}

/* The kernel gives the id 0 to a task outside our PID namespace, and -1 to one that is gone. */
static bool is_visible(uint32_t pid)
{
    return (int32_t)pid > 0;
}

static int apply_mapping(struct processes *processes, struct cursor *body, uint64_t time)
{
    struct mmap_record record = cursor_value(body, struct mmap_record);
    if (!is_visible(record.pid))
        return 0;

    struct mapping mapping = {
        .begin = record.address,
        .end = record.address + record.length,
        .bias = record.address - record.offset,
        .since = time,
        .file = mapped_file_create(cursor_string(body), makedev(record.major, record.minor),
                                   record.inode),
    };
    int error = processes_map(processes, record.pid, &mapping);
    mapped_file_release(mapping.file);
    return error;
}

static int apply_move(struct processes *processes, struct cursor *body)
{
    struct move_record record = cursor_value(body, struct move_record);

    record.device = makedev((unsigned)(record.device >> KERNEL_MINOR_BITS),
                            record.device & ((1U << KERNEL_MINOR_BITS) - 1));
    return processes_move(processes, &record);
}

static void apply_symbol(struct kernel_code *kernel, struct cursor *body, uint64_t time)
{
    struct symbol_record record = cursor_value(body, struct symbol_record);

    if (record.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        kernel_code_note_unload(kernel, record.address, record.address + record.length, time);
}

static void apply_exec(struct processes *processes, struct cursor *body, uint64_t time)
{
    uint32_t pid = cursor_u32(body);

    /* The thread's id comes next. */
    cursor_u32(body);
    processes_exec(processes, pid, cursor_string(body), time);
}

static void apply(struct sideband *sideband, struct record record)
{
    struct processes *processes = sideband->processes;
    uint64_t *incidents = sideband->incidents->counts;
    struct perf_event_header header = cursor_value(&record.bytes, struct perf_event_header);
    struct cursor ahead = record.bytes;
    struct task_record task = cursor_value(&ahead, struct task_record);
    bool is_process = is_visible(task.pid) && task.pid == task.tid;

    if (header.type == PERF_RECORD_MMAP2 && is_visible(task.pid))
        sideband->mapped_at = record.time;
    if (header.type == PERF_RECORD_EXIT && is_process)
        sideband->exited_at = record.time;

    if (header.type == PERF_RECORD_MMAP2)
        incidents[LOSS_MAPPING_TABLE_FULL] +=
            !!apply_mapping(processes, &record.bytes, record.time);
    else if (header.type == PERF_RECORD_MOVED)
        incidents[LOSS_MAPPING_TABLE_FULL] += !!apply_move(processes, &record.bytes);
    else if (header.type == PERF_RECORD_FORK && is_process)
        processes_fork(processes, task.pid, task.parent_pid, record.time);
    else if (header.type == PERF_RECORD_EXIT && is_process)
        processes_exit(processes, task.pid, record.time);
    else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) &&
             is_visible(task.pid))
        apply_exec(processes, &record.bytes, record.time);
    else if (header.type == PERF_RECORD_KSYMBOL)
        apply_symbol(sideband->kernel, &record.bytes, record.time);
    else if (header.type == PERF_RECORD_THROTTLE)
        incidents[LOSS_THROTTLED]++;
}

/* For a ring that was full. A long record may have been dropped before the last short ones. */
static uint64_t last_sure_time(const struct buffer *bytes)
{
    uint64_t last_time;

    memcpy(&last_time, bytes->items + bytes->count - sizeof(last_time), sizeof(last_time));
    return last_time - 10 * MILLISECOND;
}

/* Takes every ring's records. Returns the time from which some may be missing, or FOREVER. */
static uint64_t gather(struct moves *moves, struct cpus *cpus, struct buffer *bytes)
{
    uint64_t intact_until = moves_take(moves, bytes) ? FOREVER : last_sure_time(bytes);

    vector_for_each(&cpus->all, cpu) {
        if (cpu->records >= 0 && !perf_ring_take(&cpu->ring, bytes))
            intact_until = MINIMUM(intact_until, last_sure_time(bytes));
    }
    return intact_until;
}

/*
 * A record from before `now` is in its ring by the time that is read, or else its cause has not yet
 * returned. A later one may follow from a record that we have just missed on another CPU, so it
 * waits.
 */
void sideband_drain(struct sideband *sideband)
{
    struct processes *processes = sideband->processes;
    uint64_t now = clock_now();
    AUTO_BUFFER struct buffer bytes = sideband->held;
    AUTO_VECTOR struct record_list records = {0};
    struct record record;

    sideband->held = (struct buffer){0};
    uint64_t intact_until =
        MAXIMUM(gather(sideband->moves, sideband->cpus, &bytes), processes->tables.drained_until);
    if (intact_until != FOREVER)
        now = clock_now();

    for (struct cursor cursor = cursor_over(bytes.items, bytes.count);
         next_record(&cursor, &record);)
        vector_push(&records, record);
    vector_sort(&records, compare_records);

    vector_for_each(&records, next) {
        if (next->time > now)
            buffer_append(&sideband->held, next->bytes.next, next->bytes.left);
        else if (next->time <= intact_until)
            apply(sideband, *next);
    }

    if (intact_until != FOREVER) {
        processes_forget(processes, intact_until, now);
        kernel_code_note_unload(sideband->kernel, 0, UINT64_MAX, now);
        sideband->incidents->counts[LOSS_MAPPING_RING_FULL]++;
    }
    processes->tables.drained_until = now;
}

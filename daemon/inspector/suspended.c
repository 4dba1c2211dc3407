#include "daemon/inspector/suspended.h"

#include <sys/random.h>

#include "lib/base/clock.h"
#include "lib/ipc/parcel.h"
#include "lib/runtime/go/goroutines.h"
#include "lib/runtime/reader.h"

/* What is derived from a file. */
struct recognised_file {
    struct runtime_facts facts;
    /* NULL if it holds no runtime that has tasks. */
    const struct task_reader *reader;
};

struct noted_process {
    const struct task_reader *reader;
    /* NULL if its build is not supported. */
    void *notes;
};

struct memory {
    int descriptor;
    /* The process has exited, or runs another program. */
    bool is_gone;
};

static struct remote remote;

static bool fetch(void *context, void *destination, size_t size, uint64_t address)
{
    struct memory *memory = context;
    ssize_t done = pread(memory->descriptor, destination, size, (off_t)address);

    memory->is_gone |= done == 0 && size > 0;
    return done == (ssize_t)size;
}

/* A crash or a hang is laid to this file, or with 0, to none. */
static void announce(int socket, uint32_t handle)
{
    channel_send(socket, INSPECTOR_READING, &handle, sizeof(handle));
}

/* NULL if it no longer holds what the process mapped. */
static struct cached_file *open_file(struct cache *cache, const struct job_file *sent,
                                     int *descriptor)
{
    if (sent->is_parcel)
        parcel_unwrap(descriptor);
    if (!file_identity_holds(*descriptor, &sent->identity))
        return NULL;

    struct cached_file *file = cache_open(cache, sent->handle, *descriptor);
    struct recognised_file *recognised = NEW(struct recognised_file);

    recognised->facts = runtime_recognise(&file->source);
    recognised->reader = runtime_task_reader(recognised->facts.runtime);
    if (!recognised->reader && file->object && goroutines_are_in(file->object))
        recognised->reader = &goroutine_reader;

    file->derived = recognised;
    file->destroy_derived = free;
    file->parse_time = recognised->reader ? MILLISECOND : 0;
    return file;
}

static void destroy_process(void *derived)
{
    struct noted_process *process = derived;

    if (process->notes)
        process->reader->destroy_notes(process->notes);
    free(process);
}

static struct cached_file *find_process(struct cache *cache, uint32_t handle,
                                        const struct task_reader *reader,
                                        const struct task_program *program)
{
    struct cached_file *cached = cache_find(cache, handle);
    if (cached)
        return cached;

    struct noted_process *process = NEW(struct noted_process);
    *process = (struct noted_process){reader, reader->create_notes(program)};

    cached = cache_open(cache, handle, -1);
    cached->derived = process;
    cached->destroy_derived = destroy_process;
    /* It holds no file open, so it is kept for longest. */
    cached->parse_time = SECOND;
    return cached;
}

static void start_again(struct task_reading *reading)
{
    uint64_t cost = reading->totals.cost;

    task_reading_deinit(reading);
    task_reading_init(reading, 0, 0);
    reading->totals.cost = cost;
}

static enum task_result read_process(struct cache *cache, const struct tasks_job *job,
                                     const struct cached_file *file, struct memory *memory,
                                     struct task_reading *reading)
{
    const struct recognised_file *recognised = file->derived;
    const struct task_reader *reader = recognised->reader;
    if (!reader)
        return TASKS_NO_RUNTIME;

    struct task_program program = {&file->source, &recognised->facts, job->bias, job->own_pid};
    struct cached_file *cached = find_process(cache, job->handle, reader, &program);
    const struct noted_process *process = cached->derived;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    enum task_result result = TASKS_UNSUPPORTED;

    remote_init(&remote, fetch, memory);
    if (process->notes && process->reader == reader) {
        result = reader->read(process->notes, &program, &remote, reading);
        cached->derived_size = reader->measure_notes(process->notes);
    }
    reading->totals.cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    reading->totals.runtime = recognised->facts.runtime;

    if (memory->is_gone)
        result = TASKS_NONE;
    if (result != TASKS_READ)
        start_again(reading);
    if (result == TASKS_UNSUPPORTED) {
        string_table_intern(&reading->strings, reader->noun);
        string_table_intern(&reading->strings, reader->supported_versions);
    }
    return result;
}

int suspended_serve(struct cache *cache, int socket, struct message *message)
{
    struct cursor body = message_cursor(message);
    struct tasks_job job = cursor_value(&body, struct tasks_job);
    CLEANUP(task_reading_deinit) struct task_reading reading = {0};
    AUTO_BUFFER struct buffer answer = {0};
    uint64_t seed = clock_now();

    if (body.failed || message->descriptors.count != 2)
        return -EBADMSG;

    struct memory memory = {message->descriptors.items[1]};
    struct cached_file *file = cache_find(cache, job.file.handle);
    if (!file) {
        announce(socket, job.file.handle);
        file = open_file(cache, &job.file, &message->descriptors.items[0]);
        announce(socket, 0);
    }

    TEMP_FAILURE_RETRY(getrandom(&seed, sizeof(seed), GRND_NONBLOCK));
    task_reading_init(&reading, job.budget, seed);
    enum task_result result =
        file ? read_process(cache, &job, file, &memory, &reading) : TASKS_TORN;

    reading.totals.result = result;
    task_reading_encode(&reading, &answer);
    message_close_descriptors(message);
    return channel_send(socket, INSPECTOR_READ_TASKS, answer.items, answer.count);
}

/*
 * Preloaded, reads the shim's buffer from within its process, which takes neither BPF nor root. At
 * exit it writes the file that READOUT names, in lines whose fields are parted by tabs:
 *
 *   state NUMBER ERROR    counter NUMBER COUNT    work NANOSECONDS FRAME... NAME
 *
 * The frames are the native ones that the loader can name, then the Python ones, each root first.
 * With READOUT_WAITS set, it lets the shim go dormant: it reads nothing until the program calls
 * readout_start, or exits.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>

#include "lib/gpu/dictionary.h"
#include "lib/gpu/join.h"
#include "lib/gpu/reader.h"
#include "lib/proc/maps.h"
#include "lib/runtime/lines.h"
#include "lib/runtime/python/code.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;
static _Atomic bool is_due;
static struct gpu_reader reader;
static struct gpu_dictionary dictionary;
static struct gpu_join join;
static struct buffer output;

static void write_python_frame(const struct runtime_frame *frame)
{
    const struct shim_code *code = gpu_dictionary_find(&dictionary, GPU_RECORD_CODE, frame->key);
    if (!code) {
        buffer_append_text(&output, "\t[unknown]");
        return;
    }

    const char *name = (const char *)(code + 1);
    const char *table = name + code->sizes[SHIM_CODE_NAME] + code->sizes[SHIM_CODE_FILE];
    buffer_append_text(&output, "\t");
    python_decode_string(cursor_over(name, code->sizes[SHIM_CODE_NAME]),
                         code->widths[SHIM_CODE_NAME], &output);

    struct runtime_function function = {0};
    python_decode_lines(code->minor_version, cursor_over(table, code->sizes[SHIM_CODE_LINE_TABLE]),
                        code->first_line, &function);
    buffer_format(
        &output, ":%u",
        runtime_find_row(function.lines.items, function.lines.count, frame->position).line);
    vector_deinit(&function.lines);
}

static void write_path(const struct shim_path *path)
{
    if (path->status != UNWIND_WHOLE || path->python_status != RUNTIME_COMPLETE)
        buffer_append_text(&output, "\t[truncated]");

    for (size_t i = path->native_count; i-- > 0;) {
        Dl_info found;

        if (dladdr((void *)shim_path_native(path)[i].address, &found) && found.dli_sname)
            buffer_format(&output, "\t%s", found.dli_sname);
    }

    for (size_t i = path->python_count + path->waiter_count; i-- > 0;) {
        write_python_frame(&shim_path_python(path)[i]);
        if (i == path->python_count)
            buffer_append_text(&output, "\t[inferred]");
    }
}

static void write_work(const struct gpu_work *work)
{
    const struct gpu_launch *launch = gpu_join_find(&join, work);
    const struct shim_path *path =
        launch ? gpu_dictionary_find(&dictionary, GPU_RECORD_PATH, launch->path) : NULL;
    const struct gpu_name *range =
        launch ? gpu_dictionary_find_range(&dictionary, launch->range) : NULL;
    const struct gpu_name *name = gpu_dictionary_find(&dictionary, GPU_RECORD_NAME, work->name);

    buffer_format(&output, "work\t%" PRIu64, work->end - work->begin);
    if (path)
        write_path(path);
    else
        buffer_append_text(&output, "\t[lost]");
    if (range)
        buffer_format(&output, "\t[nvtx: %s]", gpu_name_text(range));
    buffer_format(&output, "\t%s\n", name ? gpu_name_text(name) : "[unknown]");
}

static void find_buffer(void)
{
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;

    maps_reader_init(&maps, (uint32_t)owner);
    while (!reader.header && maps_next(&maps, &entry)) {
        if (strstr(entry.name, "/memfd:" GPU_NAME))
            gpu_reader_init(&reader, (struct gpu_buffer){(void *)entry.begin, -1}, clock_now());
    }
}

static void read_records(void)
{
    struct cursor record;

    if (!reader.header)
        find_buffer();
    if (!reader.header)
        return;

    gpu_reader_begin_pass(&reader, clock_now());
    for (uint32_t type; (type = gpu_reader_next(&reader, &record));) {
        if (type == GPU_RECORD_LAUNCH)
            gpu_join_add(&join, cursor_take(&record, sizeof(struct gpu_launch)));
        else if (type == GPU_RECORD_WORK)
            write_work(cursor_take(&record, sizeof(struct gpu_work)));
        else
            gpu_dictionary_add(&dictionary, type, record);
    }
    gpu_reader_end_pass(&reader, clock_now());
}

__attribute__((visibility("default"))) void readout_start(void);

void readout_start(void)
{
    is_due = true;
}

static void *keep_reading(void *unused)
{
    for (;; usleep(50000)) {
        pthread_mutex_lock(&lock);
        if (is_due)
            read_records();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

__attribute__((constructor)) static void begin(void)
{
    pthread_t thread;

    owner = getpid();
    is_due = !getenv("READOUT_WAITS");
    if (getenv("READOUT"))
        pthread_create(&thread, NULL, keep_reading, NULL);
}

/* Destructors run after the shim's exit handler, which makes the last flush. */
__attribute__((destructor)) static void finish(void)
{
    const char *path = getenv("READOUT");
    if (getpid() != owner || !path)
        return;

    pthread_mutex_lock(&lock);
    read_records();
    AUTO_FCLOSE FILE *file = reader.header ? fopen(path, "w") : NULL;
    if (!file)
        return;

    fprintf(file, "state\t%u\t%d\n", reader.header->state, reader.header->error);
    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        fprintf(file, "counter\t%d\t%" PRIu64 "\n", i, (uint64_t)reader.header->counters[i]);
    fputs(buffer_text(&output), file);
}

#include "lib/capture/capture.h"

#include "lib/profile/causes.h"
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/capture/appraisal.h"
#include "lib/capture/collector_process.h"
#include "lib/capture/debug_cache.h"
#include "lib/capture/namer.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/spawn.h"
#include "lib/probe/mistake.h"
#include "lib/profile/wire.h"

#define PROGRAM_NAME "smolder-collector"
#define USUAL_WINDOW (10 * SECOND)
#define EXIT_PATIENCE (3 * SECOND)
/* The kernel takes a while over each, and a target should be rid of them when we have ended. */
#define PROBED_EXIT_PATIENCE (60 * SECOND)
#define PROBED_STUCK_LIMIT (10 * SECOND)

/* Even an idle collector runs once a second. */
#define STUCK_LIMIT (3 * SECOND)
#define COMMAND_PATIENCE_MILLISECONDS 400

struct capture {
    int socket;
    struct collector_process process;
    struct slice_header start;
    const struct capture_settings *settings;
    struct debuginfod *debuginfod;
    struct namer namer;
    struct interpreter_list interpreters;
    struct process_count_list counts;
    struct trace_chunk timeline;
};

#define ADD_IF_WANTED(ID, type, unit, source, captures, follows_rate, needs, ...) \
    if (capture_settings_provides(settings, type)) \
        streams |= MEASURE_##ID | (needs);

static uint32_t choose_measures(const struct capture_settings *settings)
{
    uint32_t streams = 0;

    STREAMS(ADD_IF_WANTED)
    return streams | (settings->takes_counts ? MEASURE_COUNTS : 0) |
           (settings->takes_timeline ? MEASURE_TIMELINE | MEASURE_WAIT : 0) |
           (settings->takes_every_wait ? MEASURE_EVERY_WAIT : 0) |
           (settings->takes_interrupts ? MEASURE_INTERRUPTS : 0) |
           (settings->takes_queued_work ? MEASURE_QUEUED_WORK : 0);
}

static void append_probes(const struct capture_settings *settings, struct buffer *body)
{
    buffer_append_string(body, settings->program ? settings->program : settings->image);
    buffer_append_string(body, getenv("PATH"));
    buffer_append_string(body, getenv("LD_LIBRARY_PATH"));
    buffer_append_string(body, getenv("LD_PRELOAD"));

    vector_for_each(&settings->probes, probe) {
        buffer_append_string(body, probe->text);
        buffer_append_string(body, probe->origin);
        buffer_append_string(body, probe->type);
    }
}

static int send_request(int socket, const struct capture_settings *settings)
{
    struct start_request request = {
        .protocol = COLLECTOR_PROTOCOL,
        .rate = settings->rate,
        .shows_bpf_log = getenv("SMOLDER_BPF_LOG") != NULL,
        .pid_count = (uint32_t)settings->pids.count,
        .cpu_count = (uint32_t)settings->cpus.count,
        .variable_count = (uint32_t)settings->variable_labels.count,
        .awaits_exec = settings->awaits_exec,
        .lets_slices_grow = settings->lets_slices_grow,
        .bounds_inspectors = settings->bounds_inspectors,
        .omits_cause = capture_has_user_label(settings, PROFILE_CAUSE_KEY),
        .omits_by = capture_has_user_label(settings, PROFILE_BY_KEY),
        .measures = choose_measures(settings),
        .event_count = (uint32_t)settings->events.count,
        .probe_count = settings->probes.count,
        .window = settings->window ? settings->window : USUAL_WINDOW,
    };
    AUTO_BUFFER struct buffer body = {0};

    memcpy(request.events, settings->events.events, sizeof(request.events));
    buffer_append_value(&body, request);
    buffer_append(&body, settings->pids.items, settings->pids.count * sizeof(uint32_t));
    buffer_append(&body, settings->cpus.items, settings->cpus.count * sizeof(uint32_t));
    buffer_append_string(&body, settings->image);
    buffer_append_string(&body, settings->cgroup);
    vector_for_each(&settings->variable_labels, label) {
        buffer_append_string(&body, label->value);
        buffer_append_string(&body, label->key);
    }
    append_probes(settings, &body);
    return channel_send(socket, COLLECTOR_START, body.items, body.count);
}

static int start_collector(struct capture *capture, const struct capture_settings *settings)
{
    AUTO_CLOSE int program = spawn_open_program(PROGRAM_NAME);
    if (program < 0)
        return program;

    pid_t pid;
    capture->socket = spawn_program(program, PROGRAM_NAME, log_program(), &pid);
    int error =
        capture->socket < 0 ? capture->socket : collector_process_init(&capture->process, pid);
    if (error)
        return log_error(error, "cannot run " PROGRAM_NAME ": %s", strerror(-error));

    AUTO_MESSAGE struct message answer = {0};
    error = send_request(capture->socket, settings);
    if (!error)
        error = channel_receive(capture->socket, FOREVER, &answer);
    if (error)
        return log_error(error, PROGRAM_NAME " ended while starting; see the kernel's log (dmesg)");

    struct cursor body = message_cursor(&answer);
    capture->start = cursor_value(&body, struct slice_header);
    if (answer.type == COLLECTOR_MISTAKEN)
        return PROBE_MISTAKEN;
    return answer.type == COLLECTOR_STARTED ? 0 : -ECANCELED;
}

int capture_create(const struct capture_settings *settings, struct capture **result)
{
    struct capture *capture = NEW(struct capture);

    capture->socket = -1;
    capture->settings = settings;
    int error = start_collector(capture, settings);
    namer_init(&capture->namer, capture->socket, settings);

    if (error)
        capture_destroy(capture);
    else
        *result = capture;
    return error;
}

void capture_destroy(struct capture *capture)
{
    bool has_probes = capture->settings->probes.count > 0;
    uint64_t deadline = clock_now() + (has_probes ? PROBED_EXIT_PATIENCE : EXIT_PATIENCE);

    /* The collector exits when its socket closes. */
    cleanup_descriptor(&capture->socket);
    namer_deinit(&capture->namer);
    vector_deinit(&capture->interpreters);
    vector_deinit(&capture->counts);
    trace_chunk_deinit(&capture->timeline);
    debuginfod_destroy(capture->debuginfod);
    collector_process_end(&capture->process, deadline,
                          has_probes ? PROBED_STUCK_LIMIT : STUCK_LIMIT);
    free(capture);
}

int capture_use_debuginfod(struct capture *capture, const char *default_cache)
{
    const struct capture_settings *settings = capture->settings;
    const char *path = settings->debuginfod_cache ? settings->debuginfod_cache : default_cache;
    if (settings->debuginfod_urls.count == 0)
        return 0;

    AUTO_CLOSE int directory = file_make_directory(path);
    if (directory < 0)
        return log_error(directory,
                         "cannot keep debug files in %s as user %u: %s; choose another directory "
                         "with --debuginfod-cache",
                         path, geteuid(), strerror(-directory));

    capture->debuginfod = debuginfod_create(&settings->debuginfod_urls, TAKE_DESCRIPTOR(directory),
                                            settings->debuginfod_cache_size);
    capture->namer.files.debuginfod = capture->debuginfod;
    return 0;
}

uint64_t capture_origin(const struct capture *capture)
{
    return capture->start.begin;
}

struct collector_status capture_first_status(const struct capture *capture)
{
    return capture->start.status;
}

/* For an array from a message, which need not have a terminator. */
static void clean_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    text_make_utf8(text);
}

static void read_interpreters(struct cursor *body, struct interpreter_list *list)
{
    list->count = 0;
    while (body->left >= sizeof(struct interpreter_status)) {
        struct interpreter_status interpreter = cursor_value(body, struct interpreter_status);

        clean_text(interpreter.path, sizeof(interpreter.path));
        clean_text(interpreter.version, sizeof(interpreter.version));
        text_make_printable(interpreter.version);
        if (interpreter.runtime > RUNTIME_NONE && interpreter.runtime < RUNTIME_COUNT)
            vector_push(list, interpreter);
    }
}

static void read_counts(struct cursor *body, uint32_t count, struct process_count_list *list)
{
    for (list->count = 0; list->count < count && !body->failed;) {
        struct process_counts counts = cursor_value(body, struct process_counts);
        clean_text(counts.comm, sizeof(counts.comm));
        clean_text(counts.service, sizeof(counts.service));
        vector_push(list, counts);
    }
}

static void read_timeline(struct cursor *body, const struct slice_header *header,
                          struct trace_chunk *timeline)
{
    const struct trace_event *events =
        cursor_take_array(body, header->event_count, sizeof(*events));
    const char *data = cursor_take(body, header->event_data_size);

    trace_chunk_clear(timeline);
    if (body->failed || header->event_count == 0)
        return;

    vector_append(&timeline->events, events, header->event_count);
    buffer_append(&timeline->data, data, header->event_data_size);
    trace_chunk_sort(timeline);
}

int capture_next(struct capture *capture, struct capture_slice *slice)
{
    AUTO_MESSAGE struct message message = {0};
    int error = channel_receive(capture->socket, FOREVER, &message);
    if (error || message.type == COLLECTOR_FINISHED)
        return error;

    struct cursor body = message_cursor(&message);
    struct slice_header header = cursor_value(&body, struct slice_header);
    AUTO_PROFILE struct profile *unnamed = NULL;

    read_counts(&body, header.counted_processes, &capture->counts);
    read_timeline(&body, &header, &capture->timeline);
    if (message.type != COLLECTOR_PROFILE || profile_decode(&body, &unnamed))
        return -EBADMSG;

    read_interpreters(&body, &capture->interpreters);
    if (capture->settings->appraised_files)
        appraisal_run(&capture->namer.files, unnamed, capture->settings->appraised_files);
    *slice = (struct capture_slice){
        .begin = header.begin,
        .end = header.end,
        .ends_window = header.ends_window,
        .counts = &capture->counts,
        .timeline = &capture->timeline,
        .profile = namer_name(&capture->namer, unnamed, header.end, &capture->timeline),
        .status = header.status,
        .interpreters = &capture->interpreters,
    };
    channel_send(capture->socket, COLLECTOR_PROFILE_DONE, NULL, 0);
    return 1;
}

/*
 * A socket polls as writable only while three quarters of its buffer are free. So the send does not
 * block, and commands never fill the room that the receiving thread needs for its own messages.
 */
static int send_command(struct capture *capture, uint32_t type, const void *body, size_t size)
{
    struct pollfd room = {.fd = capture->socket, .events = POLLOUT};

    if (TEMP_FAILURE_RETRY(poll(&room, 1, COMMAND_PATIENCE_MILLISECONDS)) == 0)
        return -ETIMEDOUT;
    return channel_send(capture->socket, type, body, size);
}

int capture_stop(struct capture *capture, uint64_t time)
{
    return send_command(capture, COLLECTOR_STOP, &time, sizeof(time));
}

int capture_cut(struct capture *capture, uint64_t time)
{
    return send_command(capture, COLLECTOR_CUT, &time, sizeof(time));
}

int capture_flush(struct capture *capture)
{
    return send_command(capture, COLLECTOR_FLUSH, NULL, 0);
}

int capture_set_rate(struct capture *capture, uint32_t rate)
{
    return send_command(capture, COLLECTOR_SET_RATE, &rate, sizeof(rate));
}

void capture_finish(struct capture *capture)
{
    uint64_t now = clock_now();
    uint64_t deadline = now + STUCK_LIMIT;

    collector_process_resume(&capture->process);
    while (!capture_is_stuck(capture) && capture_stop(capture, now) == -ETIMEDOUT &&
           clock_now() < deadline)
        continue;
}

bool capture_is_stuck(struct capture *capture)
{
    return collector_process_is_stuck(&capture->process, STUCK_LIMIT);
}

void capture_abort(struct capture *capture)
{
    shutdown(capture->socket, SHUT_RDWR);
}

void capture_kill(struct capture *capture)
{
    collector_process_end(&capture->process, 0, 0);
}

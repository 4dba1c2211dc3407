#include "daemon/collector/front_end.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "lib/ipc/spawn.h"
#include "lib/profile/wire.h"

#define MESSAGES_PER_TURN 256

static struct collector_status describe(const struct collector *collector)
{
    struct collector_status status = {
        .samples = collector->pipeline.sample_count,
        .samples_finished_in_bpf = collector->pipeline.finished_in_bpf_count,
        .wait_threshold = sampler_controls(collector->sampler)->wait_threshold,
        .blocked_threads = (uint32_t)collector->blocked.threads.count,
        .rate = collector->rate,
        .cpus = cpus_count_sampled(&collector->cpus),
        .processes = (uint32_t)collector->processes.by_pid.count,
        .open_files = (uint32_t)collector->files.open_count,
        .rule_chunks = (uint32_t)collector->pool.by_key.count,
        .collector_pid = (uint32_t)getpid(),
    };

    for (size_t role = 0; role < INSPECTOR_ROLE_COUNT; role++)
        status.inspector_pids[role] = (uint32_t)collector->inspectors.pids[role];
    gpu_clients_describe(&collector->gpu.clients, &status);
    return status;
}

int front_end_announce(const struct collector *collector, int start_error)
{
    fcntl(SPAWN_SOCKET, F_SETFL, O_NONBLOCK);
    if (start_error)
        return channel_send(SPAWN_SOCKET,
                            start_error == PROBE_MISTAKEN ? COLLECTOR_MISTAKEN : COLLECTOR_FAILED,
                            NULL, 0);

    struct slice_header start = {.begin = collector->slices.origin, .status = describe(collector)};
    return channel_send(SPAWN_SOCKET, COLLECTOR_STARTED, &start, sizeof(start));
}

static int answer(uint32_t type, struct opened_file file, int descriptor)
{
    if (descriptor < 0)
        return channel_send(SPAWN_SOCKET, type, NULL, 0);
    return channel_send_descriptors(SPAWN_SOCKET, type, &file, sizeof(file), &descriptor, 1);
}

static int send_file(struct collector *collector, uint32_t handle)
{
    const struct file *file = files_get(&collector->files, handle);

    if (!file)
        return answer(COLLECTOR_OPEN_FILE, (struct opened_file){0}, -1);
    return answer(COLLECTOR_OPEN_FILE, (struct opened_file){file->identity, file->root >= 0},
                  file->descriptor);
}

static int seek_debug_file(struct collector *collector, struct cursor *body)
{
    uint32_t handle = cursor_u32(body);
    const struct file *file = files_get(&collector->files, handle);

    if (handle && (!file || file->descriptor < 0))
        return answer(COLLECTOR_OPEN_DEBUG_FILE, (struct opened_file){0}, -1);

    debug_opener_start(&collector->debug_opener, collector->lookups.workers, file ? file->root : -1,
                       cursor_string(body));
    return 0;
}

static int send_debug_file_if_found(struct collector *collector)
{
    struct opened_file file = {0};
    AUTO_CLOSE int descriptor = -1;

    if (!debug_opener_take(&collector->debug_opener, clock_now(), &descriptor, &file.identity))
        return 0;
    return answer(COLLECTOR_OPEN_DEBUG_FILE, file, descriptor);
}

static int send_inspector(struct collector *collector, uint32_t role)
{
    if (role != INSPECTOR_NAMER && role != INSPECTOR_DWARF_READER)
        return -EBADMSG;

    AUTO_CLOSE int socket = inspectors_start(&collector->inspectors, role);
    return answer(COLLECTOR_NEW_INSPECTOR, (struct opened_file){0}, socket);
}

static int set_rate(struct collector *collector, uint32_t rate)
{
    if (rate < 1 || rate > SAMPLE_RATE_LIMIT)
        return -EBADMSG;

    slices_flush(&collector->slices);
    collector_set_rate(collector, rate);
    return 0;
}

static int serve_one(struct collector *collector)
{
    AUTO_MESSAGE struct message message = {0};
    int error = channel_receive(SPAWN_SOCKET, 0, &message);
    if (error)
        return error;

    struct cursor body = message_cursor(&message);
    switch (message.type) {
    case COLLECTOR_SET_RATE:
        return set_rate(collector, cursor_u32(&body));
    case COLLECTOR_CUT:
        slices_cut(&collector->slices, cursor_u64(&body));
        return 0;
    case COLLECTOR_FLUSH:
        slices_flush(&collector->slices);
        return 0;
    case COLLECTOR_STOP:
        slices_stop(&collector->slices, cursor_u64(&body));
        return 0;
    case COLLECTOR_OPEN_FILE:
        return send_file(collector, cursor_u32(&body));
    case COLLECTOR_NEW_INSPECTOR:
        return send_inspector(collector, cursor_u32(&body));
    case COLLECTOR_OPEN_DEBUG_FILE:
        return seek_debug_file(collector, &body);
    case COLLECTOR_FILE_CHANGED:
        files_close(&collector->files, cursor_u32(&body));
        return 0;
    case COLLECTOR_PROFILE_DONE:
        collector->files.named_until = MAXIMUM(collector->files.named_until, collector->lent_until);
        collector->lent_until = 0;
        return 0;
    default:
        return -EBADMSG;
    }
}

/* All that are waiting, so that after a stall the cuts are made before the samples are placed. */
int front_end_serve(struct collector *collector)
{
    int error = 0;

    for (int i = 0; !error && i < MESSAGES_PER_TURN; i++)
        error = serve_one(collector);
    return error == -ETIMEDOUT ? 0 : error;
}

int front_end_deliver(struct collector *collector)
{
    int error = send_debug_file_if_found(collector);
    if (error || collector->lent_until)
        return error;

    struct slice *slice = slices_take(&collector->slices);
    if (!slice && collector->slices.open.count > 0)
        return 0;
    if (!slice) {
        probes_report(&collector->probes);
        channel_send(SPAWN_SOCKET, COLLECTOR_FINISHED, NULL, 0);
        return 1;
    }

    const struct trace_chunk *timeline = &slice->timeline.chunk;
    struct slice_header header = {slice->begin,
                                  slice->end,
                                  slice->ends_window,
                                  (uint32_t)slice->counts.count,
                                  (uint32_t)timeline->events.count,
                                  (uint32_t)timeline->data.count,
                                  describe(collector)};
    AUTO_BUFFER struct buffer body = {0};
    buffer_append_value(&body, header);
    buffer_append(&body, slice->counts.items, slice->counts.count * sizeof(struct process_counts));
    buffer_append(&body, timeline->events.items,
                  timeline->events.count * sizeof(struct trace_event));
    buffer_append(&body, timeline->data.items, timeline->data.count);
    profile_encode(slice->profile, &body);
    vector_for_each(&collector->pipeline.interpreters.seen, interpreter)
        buffer_append_value(&body, interpreter->status);
    collector->lent_until = slice->end;
    slice_destroy(slice);
    return channel_send(SPAWN_SOCKET, COLLECTOR_PROFILE, body.items, body.count);
}

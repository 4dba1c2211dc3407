#include "daemon/collector/front_end.h"

#include <fcntl.h>

#include "lib/ipc/collector_messages.h"
#include "lib/ipc/spawn.h"
#include "lib/profile/wire.h"

static struct collector_status describe(const struct collector *collector)
{
    return (struct collector_status){
        .samples = collector->pipeline.sample_count,
        .samples_finished_in_bpf = collector->pipeline.finished_in_bpf_count,
        .rate = collector->rate,
        .cpus = cpus_count_sampled(&collector->cpus),
        .processes = (uint32_t)collector->processes.by_pid.count,
        .open_files = (uint32_t)collector->files.open_count,
        .rule_chunks = (uint32_t)collector->pool.by_key.count,
        .collector_pid = (uint32_t)getpid(),
        .unwinder_pid = (uint32_t)collector->inspectors.pids[INSPECTOR_UNWINDER],
        .namer_pid = (uint32_t)collector->inspectors.pids[INSPECTOR_NAMER],
    };
}

int front_end_announce(const struct collector *collector, int start_error)
{
    fcntl(SPAWN_SOCKET, F_SETFL, O_NONBLOCK);
    if (start_error)
        return channel_send(SPAWN_SOCKET, COLLECTOR_FAILED, NULL, 0);

    struct slice_header start = {.begin = collector->slices.origin, .status = describe(collector)};
    return channel_send(SPAWN_SOCKET, COLLECTOR_STARTED, &start, sizeof(start));
}

static int answer(uint32_t type, const void *body, size_t size, int descriptor)
{
    if (descriptor < 0)
        return channel_send(SPAWN_SOCKET, type, NULL, 0);
    return channel_send_descriptors(SPAWN_SOCKET, type, body, size, &descriptor, 1);
}

static int send_file(struct collector *collector, uint32_t handle)
{
    if (handle == FILE_KERNEL) {
        /* The kernel decides whether to show addresses by who opens this, not by who reads it. */
        AUTO_CLOSE int symbols = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
        struct file_identity identity = {.change_time = collector->sideband.kernel_changes};

        return answer(COLLECTOR_OPEN_FILE, &identity, sizeof(identity), symbols);
    }

    const struct file *file = files_get(&collector->files, handle);
    if (!file)
        return answer(COLLECTOR_OPEN_FILE, NULL, 0, -1);
    return answer(COLLECTOR_OPEN_FILE, &file->identity, sizeof(file->identity), file->descriptor);
}

static int send_inspector(struct collector *collector)
{
    AUTO_CLOSE int socket = inspectors_start(&collector->inspectors, INSPECTOR_NAMER);

    return answer(COLLECTOR_NEW_INSPECTOR, NULL, 0, socket);
}

static int set_rate(struct collector *collector, uint32_t rate)
{
    if (rate < 1 || rate > SAMPLE_RATE_LIMIT)
        return -EBADMSG;

    collector_set_rate(collector, rate);
    return 0;
}

int front_end_serve(struct collector *collector)
{
    AUTO_MESSAGE struct message message = {0};
    int error = channel_receive(SPAWN_SOCKET, 0, &message);
    if (error)
        return error == -ETIMEDOUT ? 0 : error;

    struct cursor body = message_cursor(&message);
    switch (message.type) {
    case COLLECTOR_SET_RATE:
        return set_rate(collector, cursor_u32(&body));
    case COLLECTOR_CUT:
        slices_cut(&collector->slices, cursor_u64(&body));
        return 0;
    case COLLECTOR_STOP:
        slices_stop(&collector->slices, cursor_u64(&body));
        return 0;
    case COLLECTOR_OPEN_FILE:
        return send_file(collector, cursor_u32(&body));
    case COLLECTOR_NEW_INSPECTOR:
        return send_inspector(collector);
    case COLLECTOR_PROFILE_DONE:
        collector->files.named_until = MAXIMUM(collector->files.named_until, collector->lent_until);
        collector->lent_until = 0;
        return 0;
    default:
        return -EBADMSG;
    }
}

int front_end_deliver(struct collector *collector)
{
    if (collector->lent_until)
        return 0;

    struct slice *slice = slices_take(&collector->slices);
    if (!slice && collector->slices.open.count > 0)
        return 0;
    if (!slice) {
        channel_send(SPAWN_SOCKET, COLLECTOR_FINISHED, NULL, 0);
        return 1;
    }

    struct slice_header header = {slice->begin, slice->end, describe(collector)};
    AUTO_BUFFER struct buffer body = {0};
    buffer_append_value(&body, header);
    profile_encode(slice->profile, &body);
    collector->lent_until = slice->end;
    slice_destroy(slice);
    return channel_send(SPAWN_SOCKET, COLLECTOR_PROFILE, body.items, body.count);
}

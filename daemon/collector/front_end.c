#include "daemon/collector/front_end.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "lib/ipc/parcel.h"
#include "lib/ipc/spawn.h"
#include "lib/probe/mistake.h"
#include "lib/profile/wire.h"

#define MESSAGES_PER_TURN 256

void front_end_init(struct front_end *front_end, struct collector *collector)
{
    *front_end = (struct front_end){collector, {collector->workers, &collector->files.closer}};
}

int front_end_announce(const struct collector *collector, int start_error)
{
    fcntl(SPAWN_SOCKET, F_SETFL, O_NONBLOCK);
    if (start_error)
        return channel_send(SPAWN_SOCKET,
                            start_error == PROBE_MISTAKEN ? COLLECTOR_MISTAKEN : COLLECTOR_FAILED,
                            NULL, 0);

    struct slice_header start = {.begin = collector->slices.origin,
                                 .status = collector_describe(collector)};
    return channel_send(SPAWN_SOCKET, COLLECTOR_STARTED, &start, sizeof(start));
}

static int answer(uint32_t type, struct opened_file file, int descriptor)
{
    if (descriptor < 0)
        return channel_send(SPAWN_SOCKET, type, NULL, 0);
    return channel_send_descriptors(SPAWN_SOCKET, type, &file, sizeof(file), &descriptor, 1);
}

/* As a parcel, so that the front end can close it without waiting for its server. */
static int send_file(struct collector *collector, uint32_t handle)
{
    const struct file *file = files_get_open(&collector->files, handle);
    if (!file)
        return answer(COLLECTOR_OPEN_FILE, (struct opened_file){0}, -1);

    struct opened_file about = {file->identity, file->root >= 0, file->mount, file->tenant};
    AUTO_CLOSE int parcel = file->is_parcel ? -1 : parcel_wrap(file->descriptor, -1);
    snprintf(about.service, sizeof(about.service), "%s", file->service ?: "");
    return answer(COLLECTOR_OPEN_FILE, about, file->is_parcel ? file->descriptor : parcel);
}

static int seek_debug_file(struct front_end *front_end, struct cursor *body)
{
    uint32_t handle = cursor_u32(body);
    const struct file *file = files_get_open(&front_end->collector->files, handle);

    if (handle && !file)
        return answer(COLLECTOR_OPEN_DEBUG_FILE, (struct opened_file){0}, -1);

    debug_opener_start(&front_end->debug_opener, file, cursor_string(body));
    return 0;
}

static int send_debug_file_if_found(struct front_end *front_end)
{
    struct opened_file file = {0};
    int parcel;

    if (!debug_opener_take(&front_end->debug_opener, clock_now(), &parcel, &file.identity))
        return 0;

    int error = answer(COLLECTOR_OPEN_DEBUG_FILE, file, parcel);
    debug_opener_end(&front_end->debug_opener);
    return error;
}

static bool is_front_ends(struct inspector_place place)
{
    return place.role == INSPECTOR_NAMER || place.role == INSPECTOR_DWARF_READER;
}

static int send_inspector(struct collector *collector, struct inspector_place place)
{
    if (!is_front_ends(place))
        return -EBADMSG;

    AUTO_CLOSE int socket = inspectors_start(&collector->inspectors, place);
    return answer(COLLECTOR_NEW_INSPECTOR, (struct opened_file){0}, socket);
}

static int check_file(struct collector *collector, struct stalled_file stalled)
{
    if (!is_front_ends(stalled.place))
        return -EBADMSG;

    bool is_hung = inspectors_check(&collector->inspectors, stalled);
    return channel_send(SPAWN_SOCKET, COLLECTOR_CHECK_FILE, &is_hung,
                        is_hung ? sizeof(is_hung) : 0);
}

static int set_rate(struct collector *collector, uint32_t rate)
{
    if (rate < 1 || rate > SAMPLE_RATE_LIMIT)
        return -EBADMSG;

    slices_flush(&collector->slices);
    collector_set_rate(collector, rate);
    return 0;
}

static int serve_one(struct front_end *front_end)
{
    struct collector *collector = front_end->collector;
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
    case COLLECTOR_READ_TASKS:
        collector->request.reads_tasks_until = cursor_u64(&body);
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
        return send_inspector(collector, cursor_value(&body, struct inspector_place));
    case COLLECTOR_CHECK_FILE:
        return check_file(collector, cursor_value(&body, struct stalled_file));
    case COLLECTOR_OPEN_DEBUG_FILE:
        return seek_debug_file(front_end, &body);
    case COLLECTOR_FILE_CHANGED:
        files_close(&collector->files, cursor_u32(&body));
        return 0;
    case COLLECTOR_PROFILE_DONE:
        collector->files.named_until = MAXIMUM(collector->files.named_until, front_end->lent_until);
        front_end->lent_until = 0;
        return 0;
    default:
        return -EBADMSG;
    }
}

/* All that are waiting, so that after a stall the cuts are made before the samples are placed. */
int front_end_serve(struct front_end *front_end)
{
    int error = 0;

    for (int i = 0; !error && i < MESSAGES_PER_TURN; i++)
        error = serve_one(front_end);
    return error == -ETIMEDOUT ? 0 : error;
}

int front_end_deliver(struct front_end *front_end)
{
    struct collector *collector = front_end->collector;
    int error = send_debug_file_if_found(front_end);
    if (error || front_end->lent_until)
        return error;

    inspectors_release_files(&collector->inspectors);

    struct slice *slice = slices_take(&collector->slices);
    if (!slice && collector->slices.open.count > 0)
        return 0;
    if (!slice) {
        sources_conclude(&collector->sources);
        channel_send(SPAWN_SOCKET, COLLECTOR_FINISHED, NULL, 0);
        return 1;
    }

    const struct trace_chunk *timeline = &slice->events;
    struct slice_header header = {slice->begin,
                                  slice->end,
                                  slice->ends_window,
                                  (uint32_t)slice->counts.count,
                                  (uint32_t)timeline->events.count,
                                  (uint32_t)timeline->data.count,
                                  collector_describe(collector)};
    AUTO_BUFFER struct buffer body = {0};
    buffer_append_value(&body, header);
    buffer_append(&body, slice->counts.items, slice->counts.count * sizeof(struct process_counts));
    buffer_append(&body, timeline->events.items,
                  timeline->events.count * sizeof(struct trace_event));
    buffer_append(&body, timeline->data.items, timeline->data.count);
    profile_encode(slice->profile, &body);
    vector_for_each(&collector->attachments.interpreters, interpreter)
        buffer_append_value(&body, interpreter->status);
    front_end->lent_until = slice->end;
    slice_destroy(slice);
    return channel_send(SPAWN_SOCKET, COLLECTOR_PROFILE, body.items, body.count);
}

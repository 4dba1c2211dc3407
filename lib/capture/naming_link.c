#include "lib/capture/naming_link.h"

#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "lib/ipc/inspector_messages.h"

#define HANG_TIMEOUT (20 * SECOND)

/* One death may be somebody's kill -9, and may even have come before the job. */
#define ATTEMPT_LIMIT 3

static int ask_collector(const struct naming_link *link, uint32_t type, const void *body,
                         size_t size, struct message *answer)
{
    int error = channel_send(link->collector, type, body, size);

    if (!error)
        error = channel_receive(link->collector, FOREVER, answer);
    if (!error && (answer->type != type || message_descriptor(answer) < 0))
        error = -ENOENT;
    return error;
}

static int ensure_inspector(struct naming_link *link)
{
    if (link->inspector >= 0)
        return 0;

    AUTO_MESSAGE struct message answer = {0};
    int error = ask_collector(link, COLLECTOR_NEW_INSPECTOR, NULL, 0, &answer);
    if (!error)
        link->inspector = TAKE_DESCRIPTOR(answer.descriptors.items[0]);
    return error;
}

static int ask_inspector(const struct naming_link *link, uint32_t handle,
                         const struct message *file, const uint64_t *addresses, size_t count,
                         struct message *answer)
{
    struct cursor identity = message_cursor(file);
    struct job_file job = {handle, cursor_value(&identity, struct file_identity)};
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_value(&body, job);
    buffer_append(&body, addresses, count * sizeof(*addresses));

    int error = channel_send_descriptors(link->inspector, INSPECTOR_NAME, body.items, body.count,
                                         file->descriptors.items, 1);
    if (!error)
        error = channel_receive(link->inspector, clock_now() + HANG_TIMEOUT, answer);
    return !error && answer->type != INSPECTOR_NAMED ? -EBADMSG : error;
}

int naming_link_ask(struct naming_link *link, uint32_t handle, const uint64_t *addresses,
                    size_t count, struct message *answer)
{
    for (int attempt = 0; attempt < ATTEMPT_LIMIT; attempt++) {
        /* Fetched each time, since an inspector may have read part of it. */
        AUTO_MESSAGE struct message file = {0};
        int error = ask_collector(link, COLLECTOR_OPEN_FILE, &handle, sizeof(handle), &file);
        if (error || (error = ensure_inspector(link)))
            return error;

        error = ask_inspector(link, handle, &file, addresses, count, answer);
        if (!error)
            return answer->body.count > 0 ? 0 : -ESTALE;

        cleanup_descriptor(&link->inspector);
        link->restarts++;
        if (error == -ETIMEDOUT)
            break;
    }
    return -ENOEXEC;
}

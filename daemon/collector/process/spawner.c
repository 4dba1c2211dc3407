#include "daemon/collector/process/spawner.h"

#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/spawn.h"

#define THREAD_STACK_SIZE (256U << 10)

/* A request is a name, an argument and the program. The answer is a pid and a socket, or an error.
 */
static void serve_request(int socket, const struct message *request)
{
    struct cursor body = message_cursor(request);
    const char *name = cursor_string(&body);
    pid_t pid = 0;

    AUTO_CLOSE int child =
        spawn_program(message_descriptor(request), name, cursor_string(&body), &pid);
    int result =
        child < 0 ? child : channel_send_descriptors(socket, 0, &pid, sizeof(pid), &child, 1);
    if (result)
        channel_send(socket, 0, &result, sizeof(result));
}

static void *run_spawner(void *argument)
{
    int socket = (int)(intptr_t)argument;
    int error = close_range((unsigned)socket + 1, ~0U, CLOSE_RANGE_UNSHARE) ? -errno : 0;

    if (!error)
        close_range(STDERR_FILENO + 1, (unsigned)socket - 1, 0);
    channel_send(socket, 0, &error, sizeof(error));

    while (!error) {
        AUTO_MESSAGE struct message request = {0};
        int result = channel_receive(socket, FOREVER, &request);

        if (result == -EPIPE)
            break;
        if (result)
            channel_send(socket, 0, &result, sizeof(result));
        else
            serve_request(socket, &request);
    }
    return NULL;
}

static int await_result(const struct spawner *spawner, struct message *answer)
{
    int error = channel_receive(spawner->socket, FOREVER, answer);
    struct cursor body = message_cursor(answer);

    return error ? error : cursor_value(&body, int);
}

int spawner_init(struct spawner *spawner)
{
    AUTO_MESSAGE struct message answer = {0};
    pthread_attr_t attributes;
    pthread_t thread;
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return -errno;

    AUTO_CLOSE int theirs = sockets[1];
    *spawner = (struct spawner){sockets[0], PTHREAD_MUTEX_INITIALIZER};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, run_spawner, (void *)(intptr_t)theirs);
    pthread_attr_destroy(&attributes);
    return error ? -error : await_result(spawner, &answer);
}

int spawner_start(struct spawner *spawner, int program, const char *name, const char *argument,
                  pid_t *pid)
{
    AUTO_MESSAGE struct message answer = {0};
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_string(&body, name);
    buffer_append_string(&body, argument);

    pthread_mutex_lock(&spawner->lock);
    int result = channel_send_descriptors(spawner->socket, 0, body.items, body.count, &program, 1);
    if (!result)
        result = await_result(spawner, &answer);
    pthread_mutex_unlock(&spawner->lock);

    if (message_descriptor(&answer) < 0)
        return result < 0 ? result : -EBADMSG;
    *pid = result;
    return TAKE_DESCRIPTOR(answer.descriptors.items[0]);
}

#include "daemon/collector/process/files/user_reader.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/clock.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/privilege.h"
#include "lib/ipc/spawn.h"
#include "lib/proc/tasks.h"

#define PATIENCE (10 * SECOND)

enum {
    SENT_FILE,
    SENT_NAMESPACE,
    SENT_COUNT
};

/* Followed by the identities of the files that are held. */
struct read_request {
    struct account account;
    uint64_t size_limit;
    /* Without its path. */
    struct mapped_file_query query;
};

/* With a descriptor, if there is a copy. */
struct read_answer {
    int64_t error;
    struct file_identity identity;
};

/* A mount that was made in a user namespace, as a rootless container's is, admits only its members.
 */
static int become(struct account account, int user_namespace)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
    if (privilege_become(account, false))
        return -EPERM;

    setns(user_namespace, CLONE_NEWUSER);
    if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL))
        return -errno;
    return privilege_keep_only(NULL, 0);
}

static int copy_file(int file, const struct file_identity *identity)
{
    AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct stat status;

    for (uint64_t left = identity->size; left > 0;) {
        ssize_t done = sendfile(copy, file, NULL, left);

        if (done <= 0)
            return done < 0 ? -errno : -ESTALE;
        left -= (uint64_t)done;
    }

    if (fstat(file, &status) ||
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return -errno;
    return file_identity_holds(copy, identity) ? TAKE_DESCRIPTOR(copy) : -ESTALE;
}

static int do_request(struct message *message, struct file_identity *identity, int *copy)
{
    struct cursor body = message_cursor(message);
    struct read_request request = cursor_value(&body, struct read_request);
    if (body.failed || message->descriptors.count != SENT_COUNT)
        return -EBADMSG;

    int error = become(request.account, message->descriptors.items[SENT_NAMESPACE]);
    if (error)
        return error;

    AUTO_CLOSE int file =
        opener_open_located(TAKE_DESCRIPTOR(message->descriptors.items[SENT_FILE]), &request.query);
    if (file < 0 || (error = file_identity_read(file, identity)))
        return file < 0 ? file : error;

    while (body.left > 0) {
        struct file_identity held = cursor_value(&body, struct file_identity);

        if (memcmp(&held, identity, sizeof(held)) == 0)
            return 0;
    }

    *copy = identity->size > request.size_limit ? -EFBIG : copy_file(file, identity);
    return MINIMUM(*copy, 0);
}

int user_reader_serve(void)
{
    AUTO_MESSAGE struct message message = {0};
    AUTO_CLOSE int copy = -1;
    struct read_answer answer = {channel_receive(SPAWN_SOCKET, FOREVER, &message)};

    if (!answer.error)
        answer.error = do_request(&message, &answer.identity, &copy);
    return channel_send_descriptors(SPAWN_SOCKET, 0, &answer, sizeof(answer), &copy, copy >= 0);
}

/* The main thread reaps it, so it is killed by a descriptor, which cannot come to mean another. */
static int ask_new_reader(struct spawner *spawner, const struct buffer *body,
                          const int *descriptors, struct message *answer)
{
    AUTO_CLOSE int program = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    pid_t pid;

    AUTO_CLOSE int socket = spawner_start(spawner, program, USER_READER_NAME, "read", &pid);
    if (socket < 0)
        return socket;

    AUTO_CLOSE int reader = (int)syscall(SYS_pidfd_open, pid, 0);
    int error =
        channel_send_descriptors(socket, 0, body->items, body->count, descriptors, SENT_COUNT);
    if (!error)
        error = channel_receive(socket, clock_now() + PATIENCE, answer);
    syscall(SYS_pidfd_send_signal, reader, SIGKILL, NULL, 0);
    return error;
}

int user_reader_read(struct spawner *spawner, const struct mapped_file_query *query,
                     struct user_read *read)
{
    struct task_status task;

    read->descriptor = -1;
    if (!privilege_has(CAP_SETUID) || !privilege_has(CAP_SETGID))
        return -EPERM;

    AUTO_FREE char *path = memory_format("/proc/%u/ns/user", query->tid);
    AUTO_CLOSE int user_namespace = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int located = opener_locate_mapped(query);
    if (user_namespace < 0 || located < 0 || tasks_read_status(query->tid, &task))
        return -ENOENT;

    struct read_request request = {{task.user, task.group}, read->size_limit, *query};
    AUTO_BUFFER struct buffer body = {0};
    request.query.path = NULL;
    buffer_append_value(&body, request);
    vector_for_each(&read->held, identity)
        buffer_append_value(&body, *identity);

    AUTO_MESSAGE struct message message = {0};
    int error =
        ask_new_reader(spawner, &body, (int[SENT_COUNT]){located, user_namespace}, &message);
    if (error)
        return error;

    struct cursor cursor = message_cursor(&message);
    struct read_answer answer = cursor_value(&cursor, struct read_answer);
    read->identity = answer.identity;
    if (message_descriptor(&message) >= 0)
        read->descriptor = TAKE_DESCRIPTOR(message.descriptors.items[0]);
    return cursor.failed ? -EBADMSG : (int)answer.error;
}

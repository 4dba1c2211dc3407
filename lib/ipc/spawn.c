#include "lib/ipc/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#define PROGRAM_DESCRIPTOR 4
#define PROGRAM_PATH "/proc/self/fd/4"

int spawn_open_program(const char *name)
{
    char own[PATH_MAX] = {0};

    if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0 || own[0] != '/')
        return log_error(-ENOENT, "/proc is missing, or belongs to another PID namespace; "
                                  "mount it, as 'unshare --mount-proc' does");

    *strrchr(own, '/') = '\0';
    AUTO_FREE char *path = memory_format("%s/../libexec/%s", own, name);
    int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0)
        return log_error(-errno, "cannot open %s: %m; build or install smolder again", path);
    return program;
}

static int run(int program, int socket, char *const arguments[], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, SPAWN_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, program, PROGRAM_DESCRIPTOR);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, PROGRAM_DESCRIPTOR + 1);

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawn(pid, PROGRAM_PATH, &actions, &attributes, arguments, (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -error;
}

int spawn_program(int program, const char *name, const char *argument, pid_t *pid)
{
    /* Out of the way of the descriptors that the child is given. */
    AUTO_CLOSE int moved = fcntl(program, F_DUPFD_CLOEXEC, PROGRAM_DESCRIPTOR + 1);
    int sockets[2];

    if (moved < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return -errno;

    AUTO_CLOSE int ours = sockets[0];
    AUTO_CLOSE int theirs = sockets[1];
    int error = run(moved, theirs, (char *[]){(char *)name, (char *)argument, NULL}, pid);
    return error ? error : TAKE_DESCRIPTOR(ours);
}

int spawn_greet(int count, char **arguments)
{
    int type = 0;

    log_set_program(arguments[0]);
    getsockopt(SPAWN_SOCKET, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
    if (count != 2 || type != SOCK_SEQPACKET)
        return log_error(-EINVAL, "this helper program is not meant to be run directly; use "
                                  "smolderd or 'smolder record'");

    close(PROGRAM_DESCRIPTOR);
    prctl(PR_SET_NAME, arguments[0]);
    return 0;
}

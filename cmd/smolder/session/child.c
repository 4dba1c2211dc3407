#include "cmd/smolder/session/child.h"

#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cmd/smolder/session/heap_target.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/ipc/privilege.h"

/* As shells have them. */
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

static int become_sudo_caller(void)
{
    struct account caller;
    if (!account_of_sudo_caller(&caller))
        return 0;

    const struct passwd *entry = getpwuid(caller.user);
    if (entry) {
        setenv("HOME", entry->pw_dir, 1);
        setenv("USER", entry->pw_name, 1);
        setenv("LOGNAME", entry->pw_name, 1);
    }
    return privilege_become(caller, true);
}

/* The gate carries a byte each way: ours to go on, and its own if the exec failed. */
__attribute__((noreturn)) static void run(int gate, char **command, bool keeps_off_standard_output)
{
    int error = become_sudo_caller();
    char byte;

    if (TEMP_FAILURE_RETRY(read(gate, &byte, 1)) != 1)
        _exit(STATUS_NOT_EXECUTABLE);
    if (keeps_off_standard_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (!error && execvp(command[0], command))
        error = -errno;

    bool was_searched = error == -ENOENT && !strchr(command[0], '/');
    log_message("cannot run %s: %s%s", command[0], strerror(-error),
                was_searched ? "; give its full path, since sudo resets PATH" : "");
    send(gate, &byte, 1, MSG_NOSIGNAL);
    _exit(error == -ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

int child_fork(struct child *child, char **command, const char *preloads,
               bool keeps_off_standard_output)
{
    int gate[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return log_error(-errno, "cannot start %s: %m", command[0]);

    AUTO_CLOSE int ours = gate[0];
    AUTO_CLOSE int theirs = gate[1];
    pid_t pid = fork();
    if (pid < 0)
        return log_error(-errno, "cannot start %s: %m", command[0]);
    if (pid == 0) {
        close(ours);
        if (preloads)
            heap_target_set_environment(preloads);
        run(theirs, command, keeps_off_standard_output);
    }

    *child = (struct child){pid, TAKE_DESCRIPTOR(ours)};
    return 0;
}

bool child_release(struct child *child)
{
    char byte = 0;

    send(child->gate, &byte, 1, MSG_NOSIGNAL);
    return TEMP_FAILURE_RETRY(read(child->gate, &byte, 1)) != 1;
}

int child_wait(struct child *child)
{
    int status = 0;

    cleanup_descriptor(&child->gate);
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->pid = 0;
    return WIFSIGNALED(status) ? CHILD_STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

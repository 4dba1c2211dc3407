#include "lib/capture/collector_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

/* How long a process that is already exiting may take. */
#define TEARDOWN_PATIENCE (300 * MILLISECOND)

int collector_process_init(struct collector_process *process, pid_t pid)
{
    *process = (struct collector_process){pid, {-1, -1}};

    /* The kernel checks such a signal against the user IDs that the caller of F_SETOWN had. */
    if (pid > 0 &&
        (pipe2(process->signaller, O_CLOEXEC) || fcntl(process->signaller[0], F_SETOWN, pid) ||
         fcntl(process->signaller[0], F_SETSIG, SIGCONT) ||
         fcntl(process->signaller[0], F_SETFL, O_ASYNC | O_NONBLOCK)))
        return -errno;
    return 0;
}

static void send_signal(struct collector_process *process, int number)
{
    if (process->pid > 0 && fcntl(process->signaller[0], F_SETSIG, number) == 0)
        file_write_all(process->signaller[1], "", 1);
}

void collector_process_resume(struct collector_process *process)
{
    send_signal(process, SIGCONT);
}

bool collector_process_is_stuck(struct collector_process *process, uint64_t limit)
{
    struct timespec time;
    clockid_t clock;

    if (process->pid <= 0 || clock_getcpuclockid(process->pid, &clock) ||
        clock_gettime(clock, &time))
        return process->is_stuck;

    if (clock_from_timespec(time) != process->cpu_time) {
        process->cpu_time = clock_from_timespec(time);
        process->ran_at = clock_now();
    }
    process->is_stuck |= clock_now() > process->ran_at + limit;
    return process->is_stuck;
}

static bool has_exited(pid_t pid)
{
    return waitpid(pid, NULL, WNOHANG) != 0;
}

/* waitpid does not report that until every other thread has exited too. */
static bool has_main_thread_exited(pid_t pid)
{
    AUTO_BUFFER struct buffer stat = {0};

    file_read(&stat, 4096, "/proc/%d/stat", pid);
    return strstr(buffer_text(&stat), ") Z ");
}

void collector_process_end(struct collector_process *process, uint64_t deadline,
                           uint64_t stuck_limit)
{
    pid_t pid = process->pid;
    bool is_gone;
    if (pid <= 0)
        return;

    collector_process_resume(process);
    while (!(is_gone = has_exited(pid)) && clock_now() < deadline &&
           !collector_process_is_stuck(process, stuck_limit) && !has_main_thread_exited(pid))
        usleep(1000);

    /* The kernel kills its inspectors when it dies. */
    if (!is_gone)
        send_signal(process, SIGKILL);
    deadline = clock_now() + TEARDOWN_PATIENCE;
    while (!is_gone && !has_exited(pid) && clock_now() < deadline)
        usleep(1000);

    cleanup_descriptor(&process->signaller[0]);
    cleanup_descriptor(&process->signaller[1]);
    *process = (struct collector_process){0};
}

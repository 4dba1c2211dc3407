#include "daemon/collector/stacks/inspectors.h"

#include <signal.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/ipc/spawn.h"

#define PROGRAM_NAME "smolder-inspector"

int inspectors_init(struct inspectors *inspectors)
{
    *inspectors = (struct inspectors){.program = spawn_open_program(PROGRAM_NAME)};
    return inspectors->program < 0 ? inspectors->program : 0;
}

/* Never waits, since an inspector can be stuck on a file system beyond the reach of any signal. */
static void end_inspector(struct inspectors *inspectors, enum inspector_role role)
{
    if (inspectors->pids[role] > 0)
        kill(inspectors->pids[role], SIGKILL);
    inspectors->pids[role] = 0;
}

void inspectors_deinit(struct inspectors *inspectors)
{
    uint64_t deadline = clock_now() + SECOND;

    for (int role = 0; role < INSPECTOR_ROLE_COUNT; role++)
        end_inspector(inspectors, role);
    while (waitpid(-1, NULL, WNOHANG) >= 0 && clock_now() < deadline)
        usleep(500);
    cleanup_descriptor(&inspectors->program);
}

int inspectors_start(struct inspectors *inspectors, enum inspector_role role)
{
    static const char *const arguments[INSPECTOR_ROLE_COUNT] = {"unwind", "name", "dwarf",
                                                                "decode"};

    end_inspector(inspectors, role);
    inspectors_reap(inspectors);
    return spawn_program(inspectors->program, PROGRAM_NAME, arguments[role],
                         &inspectors->pids[role]);
}

void inspectors_reap(struct inspectors *inspectors)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        for (int role = 0; role < INSPECTOR_ROLE_COUNT; role++) {
            if (inspectors->pids[role] == pid)
                inspectors->pids[role] = 0;
        }
    }
}

/* smolder: the commands that need no daemon. */
#include <stdio.h>
#include <string.h>

#include "cmd/smolder/doctor/doctor.h"
#include "cmd/smolder/record/record.h"
#include "cmd/smolder/stat/stat.h"
#include "cmd/smolder/top.h"
#include "cmd/smolder/trace/trace.h"
#include "lib/base/file.h"
#include "lib/base/input/options.h"
#include "lib/base/log.h"
#include "lib/base/version.h"

static const char help[] =
    "Usage: smolder COMMAND [OPTION]...\n"
    "\n"
    "Profiles unmodified Linux programs, with or without frame pointers.\n"
    "\n"
    "Commands:\n"
    "  record    profile a command, processes, a cgroup or the whole host\n"
    "  top       show the hot functions, live\n"
    "  stat      count perf events and context switches, and measure run-queue latency\n"
    "  trace     record a timeline of threads and probes, or read one\n"
    "  doctor    check what works on this host or in a process, and say how to fix what does not\n"
    "\n"
    "Examples:\n"
    "  sudo smolder record -- xz -k big.tar\n"
    "  sudo smolder record -p 1234 -d 30s -o flame.html\n"
    "\n"
    "See 'smolder COMMAND --help' for more. To profile continuously, use smolderd.\n";

int main(int count, char **arguments)
{
    log_set_program("smolder");
    file_fill_standard_descriptors();
    if (count < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }

    const char *name = arguments[1];
    if (strcmp(name, "record") == 0)
        return record_main(count - 1, arguments + 1);
    if (strcmp(name, "top") == 0)
        return top_main(count - 1, arguments + 1);
    if (strcmp(name, "stat") == 0)
        return stat_main(count - 1, arguments + 1);
    if (strcmp(name, "trace") == 0)
        return trace_main(count - 1, arguments + 1);
    if (strcmp(name, "doctor") == 0)
        return doctor_main(count - 1, arguments + 1);

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        fputs(help, stdout);
    else if (strcmp(name, "--version") == 0)
        puts("smolder " SMOLDER_VERSION);
    else
        return log_error(EXIT_USAGE, "unknown command '%s'; see 'smolder --help'", name);
    return EXIT_DONE;
}

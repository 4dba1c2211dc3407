#include "cmd/smolder/trace/trace.h"

#include <stdio.h>
#include <string.h>

#include "cmd/smolder/trace/export.h"
#include "cmd/smolder/trace/info.h"
#include "cmd/smolder/trace/record.h"
#include "cmd/smolder/trace/spans.h"
#include "lib/base/input/options.h"
#include "lib/base/log.h"

static const char help[] =
    "Usage: smolder trace COMMAND [OPTION]...\n"
    "\n"
    "Records when each thread ran, when it waited and what woke it. You can read the trace on any "
    "host.\n"
    "\n"
    "Commands:\n"
    "  record    record a trace of a command, processes, a cgroup or the whole host\n"
    "  info      show what a trace contains, and what was lost\n"
    "  export    convert a trace, or a part of it, to a Perfetto file, JSON lines or a profile\n"
    "  spans     list the spans in a trace, with their running, runnable and blocked time\n"
    "\n"
    "Examples:\n"
    "  sudo smolder trace record --probe 'uspan:serve (arg:0)' -o app.trace -- ./app\n"
    "  smolder trace spans app.trace --top 10\n"
    "  smolder trace export app.trace -o app.pftrace\n"
    "\n"
    "See 'smolder trace COMMAND --help' for more.\n";

int trace_main(int count, char **arguments)
{
    if (count < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }

    const char *name = arguments[1];
    if (strcmp(name, "record") == 0)
        return trace_record_main(count - 1, arguments + 1);
    if (strcmp(name, "info") == 0)
        return trace_info_main(count - 1, arguments + 1);
    if (strcmp(name, "export") == 0)
        return trace_export_main(count - 1, arguments + 1);
    if (strcmp(name, "spans") == 0)
        return trace_spans_main(count - 1, arguments + 1);

    if (strcmp(name, "--help") != 0 && strcmp(name, "-h") != 0 && strcmp(name, "help") != 0)
        return log_error(EXIT_USAGE, "unknown command 'trace %s'; see 'smolder trace --help'",
                         name);
    fputs(help, stdout);
    return EXIT_DONE;
}

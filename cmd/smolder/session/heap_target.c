#include "cmd/smolder/session/heap_target.h"

#include "cmd/smolder/session/installation.h"
#include "lib/base/log.h"
#include "lib/heap/layout.h"
#include "lib/profile/memory.h"

bool heap_target_is_wanted(const struct capture_settings *settings)
{
    return capture_settings_provides(settings, PROFILE_TYPE_ALLOC) ||
           capture_settings_provides(settings, PROFILE_TYPE_LAST_HEAP);
}

char *heap_target_choose_preloads(void)
{
    AUTO_FREE char *near = installation_path(INSTALLATION_HEAP_SHIM);
    AUTO_FREE char *shim = realpath(near, NULL);
    const char *others = getenv("LD_PRELOAD") ?: "";
    const char *interval = getenv(HEAP_INTERVAL_VARIABLE) ?: "";
    uint64_t bytes;

    if (!shim)
        log_message("cannot find %s: %m; build or install smolder again", near);
    else if (strpbrk(shim, " :"))
        log_message("LD_PRELOAD cannot name %s, since that has a space or a colon; install "
                    "smolder somewhere else",
                    shim);
    else if (*interval &&
             units_parse_number(interval, HEAP_SHORTEST_INTERVAL, HEAP_LONGEST_INTERVAL, &bytes))
        log_message(HEAP_INTERVAL_EXPECTED);
    else if (strstr(others, strrchr(shim, '/') + 1))
        return memory_copy_string(others);
    else
        return memory_format("%s%s%s", shim, *others ? ":" : "", others);
    return NULL;
}

void heap_target_set_environment(const char *preloads)
{
    AUTO_FREE char *recorder = memory_format("%d", getppid());

    setenv("LD_PRELOAD", preloads, true);
    setenv(HEAP_RECORDER_VARIABLE, recorder, true);
}

void heap_target_report(const struct profile *profile, uint64_t buffer_count, bool has_command)
{
    profile_for_each(&profile->totals, total) {
        if (profile_stream_columns(profile, total->stream))
            return;
    }

    if (has_command)
        log_message(
            "no memory was sampled. For less than a few MiB, set " HEAP_INTERVAL_VARIABLE
            " to fewer bytes. A program cannot load the heap shim if it is statically linked, "
            "setuid or built with AddressSanitizer, or if a wrapper clears LD_PRELOAD");
    else if (buffer_count == 0)
        log_message("no process of the target has the heap shim; start it with LD_PRELOAD set to "
                    "the path of libsmolder-heap.so, or give record the command to run");
}

#include "cmd/smolder/stat/stat.h"

#include <inttypes.h>

#include "cmd/smolder/session/session.h"
#include "cmd/smolder/stat/report.h"
#include "lib/base/file.h"
#include "lib/base/hash/map.h"
#include "lib/base/log.h"

/* Past this many, further processes are in the total only. */
#define PROCESS_LIMIT 65536

struct counting {
    struct session_settings session;
    bool is_json;
    bool lacks_hardware;

    struct stat_report report;
    /* By pid, one more than its index in the report. */
    struct map places;
};

static const struct option_spec options[] = {
    SESSION_OPTIONS,
    {"event", 'e', "SPEC",
     "count this perf event, or compute derived:NAME=FORMULA from events;\n"
     "may be repeated",
     event_set_count_option, NULL, SESSION_MEMBER(capture.events)},
    {"per-pid", 0, NULL, "show each process as well as the total", options_set_flag, NULL,
     offsetof(struct counting, report.is_per_pid)},
    {"json", 0, NULL, "print JSON, and send the output of COMMAND to standard error",
     options_set_flag, NULL, offsetof(struct counting, is_json)},
};

static const struct command_spec command = {
    .name = "smolder stat",
    .usage = "[OPTION]... " SESSION_TARGET_USAGE,
    .description =
        "Counts perf events and context switches, and measures time slices and run-queue latency.\n"
        "Child processes are included. It stops when the target ends, the duration passes or you "
        "press\n"
        "Ctrl-C. Without -e, it counts the common events that this host has.",
    .examples = "  sudo smolder stat -- make -j8\n"
                "  sudo smolder stat --image nginx -d 10s --per-pid\n"
                "  sudo smolder stat -p 1234 -e derived:ipc=instructions/cycles --json\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static int prepare(void *context)
{
    const struct counting *counting = context;

    log_message("counting%s; Ctrl-C stops early",
                counting->lacks_hardware
                    ? " software events, since this host has no hardware counters"
                    : "");
    return 0;
}

static void add_process(struct counting *counting, const struct process_counts *part)
{
    struct process_count_list *processes = &counting->report.processes;
    size_t place = (uintptr_t)map_get(&counting->places, part->pid);

    if (!place && processes->count == PROCESS_LIMIT) {
        counting->report.is_list_full = true;
        return;
    }
    if (!place) {
        vector_push(processes, (struct process_counts){part->pid});
        place = processes->count;
        map_set(&counting->places, part->pid, (void *)place);
    }

    /* It goes by the name of the last program that it ran. */
    struct process_counts *process = &processes->items[place - 1];
    memcpy(process->comm, part->comm, sizeof(process->comm));
    memcpy(process->service, part->service, sizeof(process->service));
    task_counts_add(&process->counts, &part->counts);
}

static void receive(void *context, const struct capture_slice *slice)
{
    struct counting *counting = context;

    counting->report.duration += slice->end - slice->begin;
    counting->report.missed_switches += slice->profile->incidents[LOSS_SWITCH_MISSED];
    vector_for_each(slice->counts, part) {
        task_counts_add(&counting->report.total, &part->counts);
        if (counting->report.is_per_pid)
            add_process(counting, part);
    }
}

static int compare_processes(const void *left, const void *right)
{
    const struct process_counts *first = left;
    const struct process_counts *second = right;

    return COMPARE(second->counts.cpu_time, first->counts.cpu_time);
}

static bool finish(void *context, struct recording *recording)
{
    struct counting *counting = context;
    struct stat_report *report = &counting->report;
    AUTO_BUFFER struct buffer text = {0};

    report->events = &counting->session.capture.events;
    vector_sort(&report->processes, compare_processes);
    (counting->is_json ? stat_report_write_json : stat_report_write_table)(report, &text);

    if (report->missed_switches > 0)
        log_message("%" PRIu64
                    " context switch%s could not be counted, so the results may be too low",
                    report->missed_switches, report->missed_switches == 1 ? "" : "es");
    if (report->is_list_full)
        log_message("only the first %d processes are listed; the total includes all of them",
                    PROCESS_LIMIT);

    recording_unblock_signals(recording);
    int error = file_write_all(STDOUT_FILENO, text.items, text.count);
    return !error || error == -EPIPE ||
           log_error(false, "cannot write the result: %s", strerror(-error));
}

static int run(struct counting *counting, char **rest)
{
    struct capture_settings *capture = &counting->session.capture;
    struct session_client client = {counting, prepare, receive, finish};

    capture->takes_counts = true;
    capture->rate = 1;
    counting->session.reserves_standard_output = counting->is_json;
    if (capture->events.count == 0 && capture->events.derived_count == 0)
        counting->lacks_hardware = !event_set_add_defaults(&capture->events);
    return session_settings_finish(&counting->session, rest)
               ? EXIT_USAGE
               : session_run(&counting->session, &client);
}

int stat_main(int count, char **arguments)
{
    struct counting counting = {0};
    enum exit_status refusal;
    int rest;
    int status = options_parse(&command, count, arguments, &counting, &rest, &refusal)
                     ? run(&counting, arguments + rest)
                     : (int)refusal;

    capture_settings_deinit(&counting.session.capture);
    vector_deinit(&counting.report.processes);
    map_deinit(&counting.places);
    return status;
}

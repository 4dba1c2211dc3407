#include "cmd/smolder/doctor/doctor.h"

#include "cmd/smolder/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/input/options.h"
#include "lib/base/input/units.h"
#include "lib/base/log.h"

struct doctor_settings {
    const char *configuration;
    uint64_t pid;
    bool is_json;
};

static const char *set_pid(void *pid, const char *value)
{
    return units_parse_number(value, 1, INT32_MAX, pid) ? "one pid, such as 1234" : NULL;
}

static const struct option_spec options[] = {
    {"pid", 'p', "PID", "check what will be named in this process, instead of the host", set_pid,
     NULL, offsetof(struct doctor_settings, pid)},
    {"config", 0, "FILE", "the smolderd configuration file to check (default the installed one)",
     options_set_text, NULL, offsetof(struct doctor_settings, configuration)},
    {"json", 0, NULL, "print the results as JSON", options_set_flag, NULL,
     offsetof(struct doctor_settings, is_json)},
};

static const struct command_spec command = {
    .name = "smolder doctor",
    .usage = "[OPTION]...",
    .description = "Checks what works on this host, and says how to fix what does not. It profiles "
                   "itself briefly.\n"
                   "If the configuration has a push-url, it also sends an empty push to that "
                   "server. The exit status\n"
                   "is 1 if a check failed.\n"
                   "With -p, it profiles one process briefly, without stopping it. It says which "
                   "of its runtimes,\n"
                   "files and generated code will have function names, and how to name the rest.",
    .examples = "  sudo smolder doctor\n"
                "  sudo smolder doctor -p 1234\n"
                "  sudo smolder doctor --config new.json --json\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static void check_host(struct findings *findings, const char *configuration)
{
    doctor_check_kernel(findings);
    doctor_check_sampling(findings);
    doctor_check_gpu(findings);
    doctor_check_daemon(findings, configuration);
}

int doctor_main(int count, char **arguments)
{
    struct doctor_settings settings = {0};
    CLEANUP(findings_deinit) struct findings findings = {0};
    enum exit_status status;
    int rest;

    if (!options_parse(&command, count, arguments, &settings, &rest, &status))
        return status;
    if (rest < count)
        return log_error(EXIT_USAGE, "unexpected '%s'; see 'smolder doctor --help'",
                         arguments[rest]);
    if (settings.pid && settings.configuration)
        return log_error(EXIT_USAGE,
                         "-p does not check a configuration; give only one of -p and --config");

    if (!settings.pid)
        check_host(&findings, settings.configuration);
    else if (!doctor_check_process(&findings, (uint32_t)settings.pid))
        return EXIT_FAILED;
    (settings.is_json ? findings_print_json : findings_print_table)(&findings);

    status = fflush(stdout) ? log_error(EXIT_FAILED, "cannot write the findings: %m") : EXIT_DONE;
    vector_for_each(&findings, finding) {
        if (finding->verdict == VERDICT_FAILED)
            status = EXIT_FAILED;
    }
    return status;
}

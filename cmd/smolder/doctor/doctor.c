#include "cmd/smolder/doctor/doctor.h"

#include <jansson.h>
#include <stdarg.h>
#include <string.h>

#include "cmd/smolder/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

struct doctor_settings {
    const char *configuration;
    bool is_json;
};

static const struct option_spec options[] = {
    {"config", 0, "FILE", "smolderd's configuration (default the installed one)", options_set_text,
     NULL, offsetof(struct doctor_settings, configuration)},
    {"json", 0, NULL, "write JSON", options_set_flag, NULL,
     offsetof(struct doctor_settings, is_json)},
};

static const struct command_spec command = {
    .name = "smolder doctor",
    .usage = "[OPTION]...",
    .description = "Says what works on this host, what does not, and how to mend it. It profiles "
                   "itself for a\nmoment, and sends an empty push if the configuration has a "
                   "target. The status is 1 if a\ncheck failed.",
    .examples = "  sudo smolder doctor\n"
                "  sudo smolder doctor --config new.json --json\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_ABSENT] = "absent",
    [VERDICT_LIMITED] = "limited",
    [VERDICT_FAILED] = "failed",
};

void findings_add(struct findings *findings, const char *subject, enum verdict verdict,
                  const char *remedy, const char *format, ...)
{
    struct finding finding = {.subject = subject, .verdict = verdict, .remedy = remedy};
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&finding.text, format, arguments) < 0)
        abort();
    va_end(arguments);

    text_make_printable(finding.text);
    vector_push(findings, finding);
}

static void print_table(const struct findings *findings)
{
    vector_for_each(findings, finding) {
        printf("%-8s %-15s %s\n", verdict_names[finding->verdict], finding->subject, finding->text);
        if (finding->remedy)
            printf("%24s remedy: %s\n", "", finding->remedy);
    }
}

static void print_json(const struct findings *findings)
{
    json_auto_t *list = json_array();

    vector_for_each(findings, finding)
        json_array_append_new(list, json_pack("{ss ss ss ss?}", "check", finding->subject, "result",
                                              verdict_names[finding->verdict], "found",
                                              finding->text, "remedy", finding->remedy));
    json_dumpf(list, stdout, JSON_INDENT(2));
    putchar('\n');
}

int doctor_main(int count, char **arguments)
{
    struct doctor_settings settings = {0};
    AUTO_VECTOR struct findings findings = {0};
    enum exit_status status;
    int rest;

    if (!options_parse(&command, count, arguments, &settings, &rest, &status))
        return status;
    if (rest < count)
        return log_error(EXIT_USAGE, "unexpected '%s'; see 'smolder doctor --help'",
                         arguments[rest]);

    doctor_check_kernel(&findings);
    doctor_check_sampling(&findings);
    doctor_check_gpu(&findings);
    doctor_check_daemon(&findings, settings.configuration);
    (settings.is_json ? print_json : print_table)(&findings);

    status = fflush(stdout) ? log_error(EXIT_FAILED, "cannot write the findings: %m") : EXIT_DONE;
    vector_for_each(&findings, finding) {
        if (finding->verdict == VERDICT_FAILED)
            status = EXIT_FAILED;
        free(finding->text);
    }
    return status;
}

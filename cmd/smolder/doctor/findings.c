#include "cmd/smolder/doctor/findings.h"

#include <jansson.h>
#include <stdarg.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_ABSENT] = "absent",
    [VERDICT_LIMITED] = "limited",
    [VERDICT_FAILED] = "failed",
};

void findings_add(struct findings *findings, const char *subject, enum verdict verdict,
                  const char *remedy, const char *format, ...)
{
    struct finding finding = {.subject = subject, .verdict = verdict};
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&finding.text, format, arguments) < 0)
        abort();
    va_end(arguments);

    text_make_printable(finding.text);
    if (remedy) {
        finding.remedy = memory_copy_string(remedy);
        text_make_printable(finding.remedy);
    }
    vector_push(findings, finding);
}

void findings_deinit(struct findings *findings)
{
    vector_for_each(findings, finding) {
        free(finding->text);
        free(finding->remedy);
    }
    vector_deinit(findings);
}

static bool next_has_same_remedy(const struct findings *findings, const struct finding *finding)
{
    const struct finding *next = finding + 1;

    return next < findings->items + findings->count && next->remedy &&
           strcmp(next->remedy, finding->remedy) == 0;
}

void findings_print_table(const struct findings *findings)
{
    vector_for_each(findings, finding) {
        printf("%-8s %-15s %s\n", verdict_names[finding->verdict], finding->subject, finding->text);
        if (finding->remedy && !next_has_same_remedy(findings, finding))
            printf("%24s remedy: %s\n", "", finding->remedy);
    }
}

void findings_print_json(const struct findings *findings)
{
    json_auto_t *list = json_array();

    vector_for_each(findings, finding)
        json_array_append_new(list, json_pack("{ss ss ss ss?}", "check", finding->subject, "result",
                                              verdict_names[finding->verdict], "found",
                                              finding->text, "remedy", finding->remedy));
    json_dumpf(list, stdout, JSON_INDENT(2));
    putchar('\n');
}

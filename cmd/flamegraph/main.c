/* flamegraph: draws, converts, fuses and compares saved profiles. It needs no privilege. */
#include <signal.h>

#include "cmd/flamegraph/align.h"
#include "cmd/flamegraph/combine.h"
#include "cmd/flamegraph/levels.h"
#include "cmd/flamegraph/reading.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/format/tree/changes.h"
#include "lib/profile/derived/fuse.h"

#define LISTED_GROWTH_LIMIT 10

/* So that rounding does not carry a growth of exactly the threshold over it. */
#define POINT_TOLERANCE 1e-9

#define FOLDED_SIZE_LIMIT 4e9

static void end_report(struct report *report)
{
    vector_deinit(&report->gaps);
    vector_deinit(&report->base_gaps);
}

static struct report begin_report(const struct settings *settings,
                                  const struct source_list *sources)
{
    struct report report = {
        .shows_kernel_threads = settings->shows_kernel_threads,
        .title = settings->title,
        .unit_scale = sources_find_unit_scale(sources),
        .is_whole_run = true,
    };

    vector_for_each(sources, source) {
        report.has_unknown_losses |= !source->counts_losses;
        report.is_whole_run &= source->is_whole_run;
        report.matches_by_name |= source->is_folded != sources->items[0].is_folded ||
                                  source->counts_losses != sources->items[0].counts_losses;
    }
    return report;
}

static int write_report(const struct settings *settings, const struct report *report)
{
    if (format_would_exceed(settings->output.format, report, FOLDED_SIZE_LIMIT))
        return log_error(-EFBIG, "the folded text would be more than 4 GB, which is the limit; use "
                                 "--focus, or another format");
    return output_write(&settings->output, report);
}

static double greater_growth(const struct function_change *change)
{
    return MAXIMUM(change->self_growth, change->total_growth);
}

static int compare_growth(const void *left, const void *right)
{
    return COMPARE(greater_growth(right), greater_growth(left));
}

static enum exit_status judge(const struct report *report, double threshold)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_VECTOR struct change_list changes = {0};

    /* A gate must not pass because a recording went wrong. */
    comparison_init(&comparison, report, true);
    if (comparison.total == 0 || comparison.base_total == 0)
        return log_error(EXIT_FAILED,
                         "--fail-over: %s has no samples, so the profiles cannot be compared",
                         comparison.total ? "BASE" : "NEW");

    changes_find(&comparison, &changes);
    vector_sort(&changes, compare_growth);
    size_t count = vector_partition_point(&changes, change,
                                          greater_growth(change) > threshold + POINT_TOLERANCE);

    for (size_t i = 0; i < MINIMUM(count, (size_t)LISTED_GROWTH_LIMIT); i++)
        log_message("%+.2f points of %s share: %.200s", greater_growth(&changes.items[i]),
                    changes.items[i].self_growth >= changes.items[i].total_growth ? "self"
                                                                                  : "total",
                    changes.items[i].name);
    if (count > 0)
        log_message("%zu function%s grew by more than %g percentage points", count,
                    count == 1 ? "" : "s", threshold);
    return count > 0 ? EXIT_THRESHOLD : EXIT_DONE;
}

/* A command that has become slower uses the same CPU time a second, for longer. */
static enum scaling choose_scaling(const struct settings *settings, const struct report *report,
                                   struct buffer *remarks)
{
    if (settings->scaling.is_set)
        return settings->scaling.kind;
    if (!report->is_whole_run || report_is_level(report))
        return SCALING_RATE;

    buffer_append_text(remarks, "each profile is a whole run of a command, so by default their "
                                "totals are compared unscaled\n");
    return SCALING_NONE;
}

/* Folded text has no heading to say it in. */
static void mention_adjustments(const struct report *report)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_BUFFER struct buffer scaling = {0};

    comparison_init(&comparison, report, false);
    report_describe_scaling(report, &comparison, &scaling);
    if (comparison.base_scale != 1)
        log_message("BASE is %s", buffer_text(&scaling));

    for (const char *line = report->remarks; *line; line = strchr(line, '\n') + 1)
        log_message("%.*s", (int)strcspn(line, "\n"), line);
}

static enum exit_status compare(const struct settings *settings, struct source_list *sources)
{
    CLEANUP(end_report) struct report report = begin_report(settings, sources);
    AUTO_BUFFER struct buffer remarks = {0};

    if (combine_make_alike(sources, "compare"))
        return EXIT_FAILED;

    align_for_comparing(sources, &remarks);
    report.base = sources->items[0].profile;
    report.profile = sources->items[1].profile;
    report.stream = 1;
    report.scaling = choose_scaling(settings, &report, &remarks);
    report.remarks = buffer_text(&remarks);
    sources_find_gaps(&sources->items[0], 1, &report.base_gaps);
    sources_find_gaps(&sources->items[1], 1, &report.gaps);
    report.base_covered_time = source_covered_time(&sources->items[0]);
    report.covered_time = source_covered_time(&sources->items[1]);

    if (settings->output.format->write == format_write_folded)
        mention_adjustments(&report);
    if (write_report(settings, &report))
        return EXIT_FAILED;
    return settings->threshold < 0 ? EXIT_DONE : judge(&report, settings->threshold);
}

static enum exit_status draw(const struct settings *settings, struct source_list *sources)
{
    CLEANUP(end_report) struct report report = begin_report(settings, sources);

    levels_keep_latest(sources);
    if (settings->action == ACTION_FUSE)
        align_for_fusing(sources);

    AUTO_PROFILE struct profile *whole =
        settings->action == ACTION_FUSE ? combine_fuse(sources) : combine_merge(sources);
    if (!whole)
        return EXIT_FAILED;

    AUTO_PROFILE struct profile *shown = settings->output.format->takes_several_streams
                                             ? profile_retain(whole)
                                             : profile_flatten(whole);
    report.profile = shown;
    sources_find_gaps(sources->items, sources->count, &report.gaps);
    return !shown || write_report(settings, &report) ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status run(const struct settings *settings)
{
    AUTO_SOURCES struct source_list sources = {0};

    if (output_check(&settings->output) || sources_read(&sources, settings))
        return EXIT_FAILED;
    return (settings->action == ACTION_DIFF ? compare : draw)(settings, &sources);
}

int main(int count, char **arguments)
{
    struct settings settings;
    enum exit_status status;

    log_set_program("flamegraph");
    file_fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    if (settings_parse(&settings, count, arguments, &status))
        status = run(&settings);

    settings_deinit(&settings);
    return status;
}

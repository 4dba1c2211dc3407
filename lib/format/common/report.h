/* The input to every output format, and the descriptions of a profile that all formats share. */
#pragma once

#include "lib/format/common/scaling.h"
#include "lib/profile/profile.h"
#include "lib/profile/range.h"

/* For a caller that bounds a writer's memory and time. */
struct report_sink {
    /*
     * Called often where the output can be long. It may empty the output buffer. Once it returns
     * false, the writer cuts its work short, and the output is of no use.
     */
    bool (*drain)(struct report_sink *sink);
    /* A call tree that needs more bytes is left unfinished, and the flag is set. */
    size_t tree_room;
    bool is_tree_too_large;
};

/* It borrows everything. */
struct report {
    const struct profile *profile;
    /* The one stream to show, or for a format that takes several, 0 for them all. */
    uint32_t stream;
    /* Otherwise pages and tables leave their time out of the types that are about waiting. */
    bool shows_kernel_threads;
    const char *title;
    /* Unless NULL, one line about what the reader was not allowed to see. */
    const char *notice;
    /* What was asked for but never recorded. */
    struct range_list gaps;
    /* Another tool wrote it, so its having no losses says nothing. */
    bool has_unknown_losses;
    /* Folded text names no unit, so it keeps the input's. This divides every value, unless it is 0.
     */
    uint64_t unit_scale;
    /* It holds a command from its start to its exit, so its length is a result and not a choice. */
    bool is_whole_run;
    /* Its sources describe a function differently, so only names can match. A base implies it. */
    bool matches_by_name;

    /* With a base, the report is a difference. Its streams are matched by type. */
    const struct profile *base;
    struct range_list base_gaps;
    enum scaling scaling;
    /* How much time each side has data for, or 0 if that is not known. */
    uint64_t covered_time;
    uint64_t base_covered_time;
    /* Unless NULL, lines that say how the sides were matched. Each ends in a newline. */
    const char *remarks;

    /* NULL for no bounds. */
    struct report_sink *sink;
};

/* One stream and its base, if it has one, in one profile. */
struct comparison {
    const struct profile *profile;
    uint32_t stream;
    uint32_t base_stream;
    const char *type;
    const char *unit;
    uint64_t total;
    uint64_t base_total;
    bool matches_by_name;

    /* The scaling that could be done, what that multiplies the base by, and the same exactly. */
    enum scaling scaling;
    double base_scale;
    uint64_t scale_numerator;
    uint64_t scale_denominator;
    struct profile *owned;
    struct report_sink *sink;
};

#define AUTO_COMPARISON CLEANUP(comparison_deinit)

/* With `is_for_reading`, it heeds shows_kernel_threads. Data for other tools is always whole. */
void comparison_init(struct comparison *comparison, const struct report *report,
                     bool is_for_reading);
void comparison_deinit(struct comparison *comparison);

/* Whether it is of waits, and they say why they waited. Another tool's `wall` does not. */
bool comparison_has_causes(const struct comparison *comparison);

/* Replaces its profile with a copy that has the same streams and amounts, and takes that. */
void comparison_replace_profile(struct comparison *comparison, struct profile *copy);

/* Drains the output into the sink, if there is one. Returns whether the writer should go on. */
static inline bool comparison_drain(const struct comparison *comparison)
{
    struct report_sink *sink = comparison->sink;

    return !sink || (!sink->is_tree_too_large && sink->drain(sink));
}

/*
 * Scales the next of the base's values to a whole number. What rounding leaves is carried in
 * `seen`, which starts at 0, so that the results add up to the scaled total.
 */
uint64_t comparison_scale_base(const struct comparison *comparison, uint64_t value, uint64_t *seen);

/* Whether its stream, or with 0 any of them, is an amount at one moment, such as a live heap. */
bool report_is_level(const struct report *report);

/* The scaling that was asked for, except that a level is never scaled by time. */
enum scaling report_scaling(const struct report *report);

/* If the stream is of allocated memory and is empty, a line on how to record some. Else NULL. */
const char *report_memory_advice(const struct report *report);

/* The report on the base alone. */
struct report report_of_base(const struct report *report);

/* Appends "495 samples, 99.7% whole stacks; nothing lost; 99.1% named", as far as that is known. */
void report_describe_quality(const struct report *report, struct buffer *text);

/* Appends "no data from TIME to TIME, ...", or nothing. */
void report_describe_gaps(const struct range_list *gaps, struct buffer *text);

/* Appends "scaled by 0.167, from the 6.00 s that it covers to 1.00 s", or why it is not scaled. */
void report_describe_scaling(const struct report *report, const struct comparison *comparison,
                             struct buffer *text);

/* Appends printable lines: the total, range, quality and gaps, and the same for any base. */
void report_describe(const struct report *report, const struct comparison *comparison,
                     const char *line_start, struct buffer *text);

/* The output formats. A writer appends a report on a named profile. Any thread may call one. */
#pragma once

#include "lib/format/common/report.h"

struct format {
    const char *name;
    const char *content_type;
    /* The first is the usual one. */
    const char *extensions[3];
    void (*write)(const struct report *report, struct buffer *output);
    bool takes_several_streams;
};

#define FORMAT_NAMES "pprof, html, svg, folded, json or text"
#define FORMAT_EXTENSIONS ".pb.gz, .pprof, .html, .svg, .folded, .json or .txt"

/* Each returns NULL if there is no such format. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);

/* An option setter for a `const struct format *`. */
const char *format_set_option(void *format, const char *value);

void format_write_pprof(const struct report *report, struct buffer *output);
void format_write_html(const struct report *report, struct buffer *output);
void format_write_svg(const struct report *report, struct buffer *output);
void format_write_folded(const struct report *report, struct buffer *output);
void format_write_speedscope(const struct report *report, struct buffer *output);
void format_write_text(const struct report *report, struct buffer *output);

/* Outputs are made in memory, and folded text, which repeats names on every line, can be vast. */
bool format_would_exceed(const struct format *format, const struct report *report, double limit);

/* Plain pprof with two columns for each stream, from which pprof_read_whole gets it all back. */
void pprof_write_whole(const struct profile *profile, struct buffer *output);

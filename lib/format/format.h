/* The output formats. A writer appends a report on a named profile. Any thread may call one. */
#pragma once

#include "lib/profile/profile.h"

/* What a writer is to show. It borrows everything. */
struct report {
    const struct profile *profile;
    /* The one stream to show, or for a format that takes several, 0 for them all. */
    uint32_t stream;
    /* Otherwise pages and tables leave their time out of the types that are about waiting. */
    bool shows_kernel_threads;
};

struct format {
    const char *name;
    const char *content_type;
    /* The first is the usual one. */
    const char *extensions[3];
    void (*write)(const struct report *report, struct buffer *output);
    bool takes_several_streams;
};

#define FORMAT_NAMES "pprof, html, folded or text"
#define FORMAT_EXTENSIONS ".pb.gz, .pprof, .html, .folded or .txt"

/* Each returns NULL if there is no such format. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);

/* An option setter for a `const struct format *`. */
const char *format_set_option(void *format, const char *value);

/* In pprof, the mapping of frames that belong to no module. */
#define PPROF_MARKER_MODULE "[smolder]"

void format_write_pprof(const struct report *report, struct buffer *output);
void format_write_html(const struct report *report, struct buffer *output);
void format_write_folded(const struct report *report, struct buffer *output);
void format_write_text(const struct report *report, struct buffer *output);

/*
 * The table of output formats. Each format's writer appends a report on a symbolized profile to a
 * buffer. Any thread may call a writer.
 */
#pragma once

#include "lib/format/text/folded.h"

struct format {
    const char *name;
    /* As the help lists them, the usual one first. */
    const char *extensions;
    const char *content_type;
    void (*write)(const struct report *report, struct buffer *output);
    /* NULL unless its output can be far larger than the profile. */
    double (*estimate_size)(const struct report *report);
    bool takes_several_streams;
    bool is_binary;
};

/* A row for each format. The first and the last are marked for the sake of the help's commas. */
#define FORMATS(FIRST, NEXT, LAST) \
    FIRST("pprof", ".pb.gz, .pprof", "application/octet-stream", format_write_pprof, \
          .is_binary = true) \
    NEXT("html", ".html", "text/html; charset=utf-8", format_write_html, \
         .takes_several_streams = true) \
    NEXT("svg", ".svg", "image/svg+xml", format_write_svg) \
    NEXT("folded", ".folded", "text/plain; charset=utf-8", format_write_folded, \
         folded_estimate_size) \
    NEXT("json", ".json", "application/json", format_write_speedscope) \
    LAST("text", ".txt", "text/plain; charset=utf-8", format_write_text)

#define WRITER_DECLARATION(name, extensions, content_type, writer, ...) \
    void writer(const struct report *report, struct buffer *output);
FORMATS(WRITER_DECLARATION, WRITER_DECLARATION, WRITER_DECLARATION)

#define FIRST_NAME(name, ...) name
#define NEXT_NAME(name, ...) ", " name
#define LAST_NAME(name, ...) " or " name
#define FORMAT_NAMES FORMATS(FIRST_NAME, NEXT_NAME, LAST_NAME)

#define FIRST_EXTENSION(name, extensions, ...) extensions
#define NEXT_EXTENSION(name, extensions, ...) ", " extensions
#define LAST_EXTENSION(name, extensions, ...) " or " extensions
#define FORMAT_EXTENSIONS FORMATS(FIRST_EXTENSION, NEXT_EXTENSION, LAST_EXTENSION)

/* Each returns NULL if there is no such format. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);

/* For the caller to free. */
char *format_usual_extension(const struct format *format);

/* An option setter for a `const struct format *`. */
const char *format_set_option(void *format, const char *value);

/* Outputs are made in memory. */
bool format_would_exceed(const struct format *format, const struct report *report, double limit);

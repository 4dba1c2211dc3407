/* The names and formats that all readers of a trace print. Users' scripts depend on these words. */
#pragma once

#include "lib/base/input/units.h"
#include "lib/profile/profile.h"
#include "lib/trace/arguments.h"
#include "lib/trace/event.h"

/* An event's name is cut to about this many bytes. */
#define TRACE_NAME_LIMIT 1024

/* In place of an argument's value. */
#define TRACE_UNREADABLE_TEXT "[unreadable]"

const char *trace_kind_name(enum trace_kind kind);

/* A number that only a later release knows gives "unknown". */
const char *trace_reason_name(uint32_t reason);
const char *trace_waker_name(uint32_t waker);

/* "1.234567891s" from the origin, as --from and --to take it. */
struct units_text trace_format_offset(uint64_t time, uint64_t origin);

/* RFC 3339 in UTC, to the nanosecond. */
struct units_text trace_format_utc(uint64_t unix_time);

/* Appends its value. A string is as it was captured, so it may be neither UTF-8 nor printable. */
void trace_argument_describe(const struct trace_argument *argument, struct buffer *text);

/* Replaces `name` with a probe's template, filled in, and returns it. What is missing is "?". */
char *trace_fill_name(const char *pattern, struct cursor arguments, struct buffer *name);

/* The innermost function of a total's stack, or with `skips_kernel` its innermost of the user's. */
const char *trace_leaf_name(const struct profile *profile, uint32_t total, bool skips_kernel);

/* The text of a total's label, or "". */
const char *trace_label_text(const struct profile *profile, uint32_t total, const char *key);

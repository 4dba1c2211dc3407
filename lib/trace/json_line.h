/*
 * Appends the members of a JSON object to a buffer, and inserts the commas. For an item of an
 * array, pass a NULL key. jansson is not used, because it has no unsigned 64-bit numbers and would
 * allocate for every member of every event.
 */
#pragma once

#include "lib/trace/arguments.h"

/* Bytes that are not UTF-8 become '?'. What a terminal would act on is escaped. */
void json_line_text(struct buffer *line, const char *key, const char *text);

void json_line_unsigned(struct buffer *line, const char *key, uint64_t number);
void json_line_signed(struct buffer *line, const char *key, int64_t number);

/* What is not finite becomes null. */
void json_line_real(struct buffer *line, const char *key, double number);

/* `text` is JSON already, such as true, or the bracket that opens a value. */
void json_line_raw(struct buffer *line, const char *key, const char *text);

/* The object "args". A pointer is a string, "0x7f00", and what was unreadable is null. */
void json_line_arguments(struct buffer *line, struct cursor arguments);

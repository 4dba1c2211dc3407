/* Parses and formats numbers, durations and sizes. Parsers return 0, -EINVAL or -ERANGE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

struct number_list {
    VECTOR_FIELDS(uint32_t);
};

#define NUMBER_LIST_LIMIT 8192

bool number_list_has(const struct number_list *list, uint32_t number);

/* Decimal digits and nothing else. */
int units_parse_number(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *number);

/* "80ns", "20us", "500ms", "1.5s", "5m", "2h", "7d", or bare seconds, as nanoseconds. */
int units_parse_duration(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *duration);

/* "4096", "64M", "1GiB". Every multiple is a power of 1,024. */
int units_parse_size(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *size);

/* Appends the members of "0,10,60-65". Fails with -E2BIG past NUMBER_LIST_LIMIT members. */
int units_parse_list(const char *text, uint32_t minimum, uint32_t maximum,
                     struct number_list *list);

/* Returned by value, so that a call can be an argument to printf. */
struct units_text {
    char text[40];
};

/* "1.25 s", "340 ms", "4.2 ms", "18 us". */
struct units_text units_format_duration(uint64_t duration);

/* "512 B", "1.25 KiB", "3.40 GiB". */
struct units_text units_format_size(double bytes);

/* RFC 3339 in UTC, from Unix nanoseconds. */
struct units_text units_format_time(uint64_t time);

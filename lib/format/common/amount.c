#include "lib/format/common/amount.h"

#include <inttypes.h>
#include <math.h>

#include "lib/base/clock.h"

static const struct {
    const char *spellings[3];
    struct amount_unit unit;
} units[] = {
    {{"nanoseconds", "nanosecond", "ns"}, {PROFILE_UNIT_TIME, 1}},
    {{"microseconds", "microsecond", "us"}, {PROFILE_UNIT_TIME, 1000}},
    {{"milliseconds", "millisecond", "ms"}, {PROFILE_UNIT_TIME, MILLISECOND}},
    {{"seconds", "second", "s"}, {PROFILE_UNIT_TIME, SECOND}},
    {{"minutes", "minute", "min"}, {PROFILE_UNIT_TIME, 60 * SECOND}},
    {{"hours", "hour", "h"}, {PROFILE_UNIT_TIME, 3600 * SECOND}},
    {{"bytes", "byte", "b"}, {PROFILE_UNIT_BYTES, 1}},
    {{"kilobytes", "kilobyte", "kb"}, {PROFILE_UNIT_BYTES, 1ULL << 10}},
    {{"megabytes", "megabyte", "mb"}, {PROFILE_UNIT_BYTES, 1ULL << 20}},
    {{"gigabytes", "gigabyte", "gb"}, {PROFILE_UNIT_BYTES, 1ULL << 30}},
    {{"count", "samples", ""}, {PROFILE_UNIT_COUNT, 1}},
};

struct amount_unit amount_find_unit(const char *spelling)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(units[i].spellings); j++) {
            if (strcasecmp(spelling, units[i].spellings[j]) == 0)
                return units[i].unit;
        }
    }
    return (struct amount_unit){spelling, 1};
}

bool amount_is_time(const char *unit)
{
    return strcmp(unit, PROFILE_UNIT_TIME) == 0;
}

static struct units_text format_time(double value)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    struct units_text result;
    size_t index = 0;

    for (; index + 1 < ARRAY_SIZE(names) && fabs(value) >= 1000; index++)
        value /= 1000;
    snprintf(result.text, sizeof(result.text), "%.*f %s", index ? 2 : 0, value, names[index]);
    return result;
}

struct units_text amount_format(double value, const char *unit)
{
    struct units_text result;

    if (amount_is_time(unit))
        return format_time(value);
    if (strcmp(unit, PROFILE_UNIT_BYTES) == 0)
        return units_format_size(value);

    if (strcmp(unit, AMOUNT_UNIT_FINE_COUNT) == 0)
        value /= AMOUNT_FINE_SCALE;
    bool is_whole = fabs(value) >= 1e6 || value == (double)(int64_t)value;
    snprintf(result.text, sizeof(result.text), is_whole ? "%.0f" : "%.6g", value);
    return result;
}

struct units_text amount_format_exactly(uint64_t value, const char *unit)
{
    uint64_t scale = strcmp(unit, AMOUNT_UNIT_FINE_COUNT) == 0 ? AMOUNT_FINE_SCALE : 1;
    struct units_text result;

    int length = snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%06" PRIu64, value / scale,
                          value % scale);
    while (result.text[length - 1] == '0')
        length--;
    result.text[result.text[length - 1] == '.' ? length - 1 : length] = '\0';
    return result;
}

#include "lib/base/input/units.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/base/clock.h"

bool number_list_has(const struct number_list *list, uint32_t number)
{
    vector_for_each(list, member) {
        if (*member == number)
            return true;
    }
    return false;
}

/* Reads the digits at `*text` and steps over them. */
static int take_digits(const char **text, uint64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return -EINVAL;

    for (*number = 0; isdigit((unsigned char)**text); (*text)++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return -ERANGE;
    }
    return 0;
}

int units_parse_number(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *number)
{
    int error = take_digits(&text, number);

    if (error)
        return error;
    if (*text)
        return -EINVAL;
    return *number < minimum || *number > maximum ? -ERANGE : 0;
}

static uint64_t duration_unit(const char *suffix)
{
    static const struct {
        const char *suffix;
        uint64_t length;
    } units[] = {
        {"ns", 1},     {"us", 1000},       {"", SECOND},         {"ms", MILLISECOND},
        {"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0)
            return units[i].length;
    }
    return 0;
}

int units_parse_duration(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *duration)
{
    uint64_t whole;
    int error = take_digits(&text, &whole);
    if (error)
        return error;

    const char *fraction = *text == '.' ? text + 1 : text;
    size_t fraction_length = strspn(fraction, "0123456789");
    uint64_t unit = duration_unit(fraction + fraction_length);
    if (unit == 0 || (*text == '.' && fraction_length == 0))
        return -EINVAL;

    uint64_t part = 0;
    for (size_t i = fraction_length; i-- > 0;)
        part = (part + unit * (uint64_t)(fraction[i] - '0')) / 10;

    if (__builtin_mul_overflow(whole, unit, duration) ||
        __builtin_add_overflow(*duration, part, duration))
        return -ERANGE;
    return *duration < minimum || *duration > maximum ? -ERANGE : 0;
}

int units_parse_size(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *size)
{
    static const char multiples[] = "KMGT";
    int error = take_digits(&text, size);
    if (error)
        return error;

    const char *multiple = *text ? strchr(multiples, toupper((unsigned char)*text)) : NULL;
    text += multiple != NULL;
    if (*text && strcmp(text, "B") != 0 && !(multiple && strcmp(text, "iB") == 0))
        return -EINVAL;

    if (multiple && __builtin_mul_overflow(*size, 1024ULL << 10 * (multiple - multiples), size))
        return -ERANGE;
    return *size < minimum || *size > maximum ? -ERANGE : 0;
}

int units_parse_list(const char *text, uint32_t minimum, uint32_t maximum, struct number_list *list)
{
    do {
        uint64_t first = 0;
        int error = take_digits(&text, &first);

        uint64_t last = first;
        if (!error && *text == '-') {
            text++;
            error = take_digits(&text, &last);
        }

        if (error)
            return error;
        if (last < first || (*text && *text != ','))
            return -EINVAL;
        if (first < minimum || last > maximum)
            return -ERANGE;
        if (list->count + (last - first) >= NUMBER_LIST_LIMIT)
            return -E2BIG;

        for (uint64_t number = first; number <= last; number++)
            vector_push(list, (uint32_t)number);
    } while (*text++);

    return 0;
}

struct units_text units_format_duration(uint64_t duration)
{
    struct units_text result;

    if (duration >= SECOND)
        snprintf(result.text, sizeof(result.text), "%.2f s", (double)duration / SECOND);
    else if (duration > 0 && duration < MILLISECOND)
        snprintf(result.text, sizeof(result.text), "%.*f us", duration < 10000,
                 (double)duration / 1000);
    else if (duration > 0 && duration < 10 * MILLISECOND)
        snprintf(result.text, sizeof(result.text), "%.1f ms", (double)duration / MILLISECOND);
    else
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " ms",
                 (uint64_t)((duration + MILLISECOND / 2) / MILLISECOND));
    return result;
}

struct units_text units_format_size(double bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB"};
    struct units_text result;
    size_t index = 0;

    for (; index + 1 < ARRAY_SIZE(names) && (bytes >= 1024 || bytes <= -1024); index++)
        bytes /= 1024;
    snprintf(result.text, sizeof(result.text), "%.*f %s", index ? 2 : 0, bytes, names[index]);
    return result;
}

struct units_text units_format_time(uint64_t time)
{
    struct units_text result;
    time_t seconds = (time_t)(time / SECOND);
    struct tm parts;

    gmtime_r(&seconds, &parts);
    strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

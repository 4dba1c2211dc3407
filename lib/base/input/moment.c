#include "lib/base/input/moment.h"

#include <ctype.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define LATEST ((uint64_t)INT64_MAX)

/* In a query string, a '+' that was not escaped arrives as a space. */
static bool parse_zone(const char *text, int64_t *seconds_east)
{
    struct tm parts = {0};

    *seconds_east = 0;
    if (strcasecmp(text, "Z") == 0)
        return true;

    const char *end = *text && strchr("+- ", *text) ? strptime(text + 1, "%H:%M", &parts) : NULL;
    *seconds_east = (parts.tm_hour * 3600LL + parts.tm_min * 60LL) * (*text == '-' ? -1 : 1);
    return end && !*end;
}

static bool parse_rfc_3339(const char *text, uint64_t *moment)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);

    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    if (!rest)
        return false;

    uint64_t fraction = 0;
    if (*rest == '.' && isdigit((unsigned char)rest[1])) {
        for (uint64_t scale = SECOND / 10; isdigit((unsigned char)*++rest); scale /= 10)
            fraction += scale * (uint64_t)(*rest - '0');
    }

    /* timegm would take 30 February for a day in March. */
    struct tm midnight = {
        .tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    int64_t seconds =
        timegm(&midnight) + parts.tm_hour * 3600LL + parts.tm_min * 60LL + parts.tm_sec;
    int64_t seconds_east;
    if (midnight.tm_mday != parts.tm_mday || !parse_zone(rest, &seconds_east))
        return false;

    uint64_t whole = (uint64_t)MAXIMUM(seconds - seconds_east, 0);
    *moment = whole < LATEST / SECOND ? whole * SECOND + fraction : LATEST;
    return true;
}

bool moment_parse(const char *text, uint64_t now, uint64_t *moment)
{
    const char *offset = text_starts_with(text, "now") ? text + strlen("now") : text;
    uint64_t ago = 0;

    if (*offset == '-' || (offset > text && !*offset)) {
        bool is_valid = !*offset || units_parse_duration(offset + 1, 0, UINT64_MAX, &ago) == 0;

        *moment = now - MINIMUM(ago, now);
        return is_valid;
    }

    /* Milliseconds would be past the latest, so they are refused rather than misread. */
    if (text[strspn(text, DIGITS ".")] == '\0')
        return units_parse_duration(text, 0, LATEST, moment) == 0;
    return parse_rfc_3339(text, moment);
}

struct units_text moment_format(uint64_t moment)
{
    struct units_text result = units_format_time(moment);
    size_t length = strlen(result.text) - 1;

    snprintf(result.text + length, sizeof(result.text) - length, ".%03uZ",
             (unsigned)(moment % SECOND / MILLISECOND));
    return result;
}

#include "lib/event/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "lib/base/cleanup.h"
#include "lib/base/input/units.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/event/generic.h"
#include "lib/event/pmu.h"

#define PERIOD_LIMIT (1ULL << 40)
/* The kernel will not run a timer faster, and would say nothing. */
#define CLOCK_PERIOD_MINIMUM 100000

static int parse_rate(char *rate, struct event *event)
{
    size_t length = strlen(rate);
    uint64_t frequency;

    if (length < 2 || strcasecmp(rate + length - 2, "hz") != 0)
        return units_parse_number(rate, event_is_clock(event) ? CLOCK_PERIOD_MINIMUM : 1,
                                  PERIOD_LIMIT, &event->period);

    rate[length - 2] = '\0';
    int error = units_parse_number(rate, 1, EVENT_FREQUENCY_LIMIT, &frequency);
    event->frequency = error ? 0 : (uint32_t)frequency;
    return error;
}

/* Takes ":u" or ":k" off the end, or as perf also has it, the letter after a PMU's last slash. */
static void take_modifier(char *text, struct event *event)
{
    event->excludes_kernel = text_ends_with(text, ":u") || text_ends_with(text, "/u");
    event->excludes_user = text_ends_with(text, ":k") || text_ends_with(text, "/k");

    if (event->excludes_kernel || event->excludes_user) {
        char *separator = text + strlen(text) - 2;
        separator[*separator == '/'] = '\0';
    }
}

static bool parse_raw(const char *text, struct event *event)
{
    size_t digits = text[0] == 'r' ? strspn(text + 1, "0123456789abcdefABCDEF") : 0;

    if (digits == 0 || digits > 16 || text[1 + digits])
        return false;
    event->type = PERF_TYPE_RAW;
    event->config[0] = strtoull(text + 1, NULL, 16);
    return true;
}

static int parse_kind(const char *text, const char *devices, struct event *event)
{
    bool is_software = text_starts_with(text, "sw:");
    bool is_hardware = text_starts_with(text, "hw:");

    if (strchr(text, '/'))
        return pmu_parse(text, devices, event);
    if (parse_raw(text, event))
        return 0;
    if (!generic_find(is_software || is_hardware ? text + 3 : text, event))
        return -ENOENT;
    return (event->type == PERF_TYPE_SOFTWARE ? is_hardware : is_software) ? -ENOENT : 0;
}

static int give_name(const char *text, struct event *event)
{
    size_t length = 0;

    text += text_starts_with(text, "sw:") || text_starts_with(text, "hw:") ? 3 : 0;
    for (; *text && length + 3 < sizeof(event->name); text++) {
        bool is_plain = isalnum((unsigned char)*text) || *text == '-';
        if (is_plain || text[1])
            event->name[length++] = (char)(is_plain ? *text : '_');
    }

    if (event->excludes_kernel || event->excludes_user)
        memcpy(event->name + length, event->excludes_kernel ? "_u" : "_k", 3);
    return *text ? -EINVAL : 0;
}

int event_parse(const char *spec, const char *devices, struct event *event)
{
    AUTO_FREE char *copy = memory_copy_string(spec);
    char *rate = copy;
    char *text = strsep(&rate, "@");

    *event = (struct event){0};
    take_modifier(text, event);

    int error =
        *text && strlen(spec) <= EVENT_SPEC_LIMIT ? parse_kind(text, devices, event) : -EINVAL;
    if (!error && !event->name[0])
        error = give_name(text, event);
    if (!error && rate && parse_rate(rate, event))
        error = -ERANGE;
    return error;
}

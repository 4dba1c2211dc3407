#include "lib/event/set.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/text.h"
#include "lib/event/host.h"
#include "lib/event/pmu.h"
#include "lib/event/spelling.h"

#define DERIVED_PREFIX "derived:"

static const char *const default_events[] = {
    "page-faults", "cpu-migrations", "cycles",           "instructions",
    "branches",    "branch-misses",  "cache-references", "cache-misses",
};

static const char *const usual_ratios[] = {
    "ipc=instructions/cycles",
    "branch-miss-rate=branch-misses/branches",
    "cache-miss-rate=cache-misses/cache-references",
    "L1-dcache-miss-rate=L1-dcache-load-misses/L1-dcache-loads",
    "L1-icache-miss-rate=L1-icache-load-misses/L1-icache-loads",
    "LLC-miss-rate=LLC-load-misses/LLC-loads",
    "dTLB-miss-rate=dTLB-load-misses/dTLB-loads",
    "iTLB-miss-rate=iTLB-load-misses/iTLB-loads",
};

static bool is_name_taken(const struct event_set *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (text_equals_loosely(set->events[i].name, name))
            return true;
    }
    for (size_t i = 0; i < set->derived_count; i++) {
        if (strcmp(set->derived[i].name, name) == 0)
            return true;
    }
    return false;
}

static int find_event(void *context, const char *spec)
{
    const struct event_set *set = context;
    struct event event;
    int error = event_parse(spec, EVENT_DEVICES, &event);

    for (size_t i = 0; !error && i < set->count; i++) {
        if (event_equals(&set->events[i], &event))
            return (int)i;
    }
    return error ? error : -ESRCH;
}

/* Returns its index. */
static int add_event(struct event_set *set, const char *spec, bool is_sampled)
{
    struct event event;
    int error = event_parse(spec, EVENT_DEVICES, &event);
    int index = find_event(set, spec);

    if (error)
        return error;
    if (!is_sampled && (event.period || event.frequency))
        return -EDOM;
    if (index >= 0 ? is_sampled && set->events[index].is_sampled : is_name_taken(set, event.name))
        return -EEXIST;
    if (index < 0 && set->count == EVENT_LIMIT)
        return -E2BIG;

    event.is_sampled = is_sampled;
    if (index < 0 || is_sampled) {
        index = index < 0 ? (int)set->count++ : index;
        set->events[index] = event;
    }
    return index;
}

static int add_operand(void *set, const char *spec)
{
    return add_event(set, spec, false);
}

/* Takes "NAME=FORMULA". */
static int add_derived(struct event_set *set, const char *text, formula_lookup *lookup)
{
    struct derived_value derived = {0};
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    if (length == 0 || length >= sizeof(derived.name) || text[length] != '=')
        return -EBADMSG;
    memcpy(derived.name, text, length);

    int error = formula_parse(text + length + 1, EVENT_DEVICES, lookup, set, &derived.formula);
    if (error)
        return error == -EINVAL ? -EBADMSG : error;
    if (is_name_taken(set, derived.name))
        return -EEXIST;
    if (set->derived_count == DERIVED_LIMIT)
        return -E2BIG;
    set->derived[set->derived_count++] = derived;
    return 0;
}

static const char *list_events(void)
{
    static struct buffer text;

    text.count = 0;
    event_list_available(", ", &text);
    if (text.count == 0)
        return "an event that 'sudo smolder record --list-events' shows";

    const char before[] = "an event that this host has (";
    vector_splice(&text, 0, 0, before, strlen(before));
    vector_push(&text, ')');
    return buffer_text(&text);
}

static const char *explain(int error)
{
    switch (error) {
    case -ENOENT:
        return list_events();
    case -ENOTSUP:
        return "an event that belongs to a task rather than to a whole socket";
    case -ERANGE:
        return "a period such as @1000 (for a clock, at least 100000 ns), or a frequency from @1hz "
               "to @" STRINGIFY(EVENT_FREQUENCY_LIMIT) "hz";
    case -EDOM:
        return "no rate, since this event is counted rather than sampled";
    case -EEXIST:
        return "each event and each name only once";
    case -E2BIG:
        return "at most " STRINGIFY(EVENT_LIMIT) " events and " STRINGIFY(
            DERIVED_LIMIT) " derived values";
    case -EBADMSG:
        return DERIVED_PREFIX "NAME=FORMULA, such as " DERIVED_PREFIX
                              "ipc=instructions/cycles, with "
                              "up to " STRINGIFY(FORMULA_STEP_LIMIT) " events, numbers and + - * /";
    default:
        return "an event such as cycles, r003c or cpu/event=0x3c,umask=0x0/; shorten a long one "
               "with a field name=NAME";
    }
}

/* Up to the next comma that is not between a PMU's slashes. */
static size_t item_length(const char *text)
{
    bool is_derived = text_starts_with(text, DERIVED_PREFIX);
    size_t length = 0;

    for (size_t word = 0; text[length] && text[length] != ','; length++) {
        const char *closing = text[length] == '/' ? strchr(text + length + 1, '/') : NULL;

        if (closing && (!is_derived || pmu_exists(EVENT_DEVICES, text + word, length - word)))
            length = (size_t)(closing - text);
        if (strchr("= +*/()", text[length]))
            word = length + 1;
    }
    return length;
}

static const char *add_list(struct event_set *set, const char *text, bool is_sampled)
{
    do {
        AUTO_FREE char *item = memory_format("%.*s", (int)item_length(text), text);
        int result = text_starts_with(item, DERIVED_PREFIX)
                         ? add_derived(set, item + strlen(DERIVED_PREFIX), add_operand)
                         : add_event(set, item, is_sampled);
        if (result < 0)
            return explain(result);
        text += strlen(item);
    } while (*text++);
    return NULL;
}

const char *event_set_sample_option(void *set, const char *value)
{
    return add_list(set, value, true);
}

const char *event_set_count_option(void *set, const char *value)
{
    return add_list(set, value, false);
}

bool event_set_add_defaults(struct event_set *set)
{
    bool has_hardware = false;

    for (size_t i = 0; i < ARRAY_SIZE(default_events); i++) {
        struct event event;
        if (event_parse(default_events[i], EVENT_DEVICES, &event) == 0 &&
            event_probe(&event) == 0 && add_event(set, default_events[i], false) >= 0)
            has_hardware |= event.type != PERF_TYPE_SOFTWARE;
    }
    return has_hardware;
}

void event_set_add_usual_ratios(struct event_set *set)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_ratios); i++)
        add_derived(set, usual_ratios[i], find_event);
}

double event_set_derive(const struct event_set *set, size_t index, const struct task_counts *counts)
{
    double values[EVENT_LIMIT];

    for (size_t i = 0; i < EVENT_LIMIT; i++)
        values[i] = event_count_estimate(counts->events[i]);
    return formula_evaluate(&set->derived[index].formula, values);
}

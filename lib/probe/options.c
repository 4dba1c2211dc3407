#include "lib/probe/options.h"

#include <ctype.h>

#include "lib/base/input/units.h"
#include "lib/profile/streams.h"

#define TYPE_NAMES "s8, s16, s32, s64, u8, u16, u32, u64, ptr or str"

static bool parse_type(struct probe_scanner *scanner, struct probe_argument *argument)
{
    static const struct {
        const char *name;
        uint8_t size;
        enum probe_form form;
    } types[] = {
        {"s8", 1, PROBE_FORM_SIGNED},    {"s16", 2, PROBE_FORM_SIGNED},
        {"s32", 4, PROBE_FORM_SIGNED},   {"s64", 8, PROBE_FORM_SIGNED},
        {"u8", 1, PROBE_FORM_UNSIGNED},  {"u16", 2, PROBE_FORM_UNSIGNED},
        {"u32", 4, PROBE_FORM_UNSIGNED}, {"u64", 8, PROBE_FORM_UNSIGNED},
        {"ptr", 8, PROBE_FORM_POINTER},  {"str", 8, PROBE_FORM_STRING},
    };
    size_t at = scanner_skip(scanner);
    char word[PROBE_NAME_SIZE];

    if (!scanner_word(scanner, word))
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strcmp(word, types[i].name) == 0) {
            argument->size = types[i].size;
            argument->form = types[i].form;
            return true;
        }
    }
    return scanner_fail(scanner, at, "expected a type: " TYPE_NAMES);
}

static bool parse_selector(struct probe_scanner *scanner, struct probe_argument *argument)
{
    uint64_t index;

    argument->at = scanner_skip(scanner);
    argument->selector = PROBE_EVERY_ARGUMENT;
    if (scanner_accept(scanner, "*"))
        return true;
    if (!scanner_word(scanner, argument->source))
        return false;
    if (!*argument->source)
        return scanner_fail(scanner, argument->at, "expected an index, a name, ret or *");

    argument->selector = strcmp(argument->source, "ret") == 0 ? PROBE_RETURN_VALUE : PROBE_BY_NAME;
    if (!isdigit((unsigned char)*argument->source))
        return true;
    if (units_parse_number(argument->source, 0, UINT8_MAX, &index))
        return scanner_fail(scanner, argument->at, "expected an index from 0 to %d", UINT8_MAX);

    argument->selector = PROBE_BY_INDEX;
    argument->index = (uint32_t)index;
    snprintf(argument->source, sizeof(argument->source), "arg%u", argument->index);
    return true;
}

static bool parse_unit(struct probe_scanner *scanner, struct probe_argument *argument)
{
    static const char *const units[] = {PROFILE_UNIT_BYTES, PROFILE_UNIT_TIME, PROFILE_UNIT_COUNT};
    size_t at = scanner_skip(scanner);
    char word[PROBE_NAME_SIZE];

    if (!scanner_word(scanner, word))
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(word, units[i]) == 0) {
            argument->unit = units[i];
            return scanner_accept(scanner, ")") ||
                   scanner_fail(scanner, scanner->at, "expected ')'");
        }
    }
    return scanner_fail(scanner, at, "expected a unit: bytes, nanoseconds or count");
}

static bool parse_modifier(struct probe_scanner *scanner, struct probe_argument *argument)
{
    size_t at = scanner_skip(scanner);
    char word[PROBE_NAME_SIZE];

    if (!scanner_word(scanner, word))
        return false;

    if (strcmp(word, "weight") == 0) {
        argument->is_weight = true;
        if (argument->form == PROBE_FORM_STRING)
            return scanner_fail(scanner, at, "a string cannot be a weight; choose a number");
        return !scanner_accept(scanner, "(") || parse_unit(scanner, argument);
    }
    if (strcmp(word, "name") != 0 || !scanner_accept(scanner, "("))
        return scanner_fail(scanner, at, "expected name(NAME) or weight");

    at = scanner_skip(scanner);
    if (!scanner_word(scanner, argument->name))
        return false;
    if (!*argument->name)
        return scanner_fail(scanner, at, "expected a name of letters, digits and '_'");
    return scanner_accept(scanner, ")") ||
           scanner_fail(scanner, scanner->at, "expected ')' after letters, digits and '_'");
}

static bool check_selector(struct probe_scanner *scanner, const struct probe_point *point,
                           bool is_span, struct probe_argument *argument)
{
    bool is_result = argument->selector == PROBE_RETURN_VALUE;

    /* A tracepoint has no return, but may have a field of that name. */
    if (is_result && (point->kind == PROBE_TRACEPOINT || point->kind == PROBE_RAW_TRACEPOINT))
        argument->selector = PROBE_BY_NAME;
    else if (is_result && !point->is_return && !is_span)
        return scanner_fail(scanner, argument->at,
                            "%s has no return value; use a kind that ends in ret or span",
                            point->spelling);

    if (point->is_return && !is_result && argument->selector != PROBE_EVERY_ARGUMENT)
        return scanner_fail(
            scanner, argument->at,
            "arguments cannot be read when the function returns; use a kind that ends in span");
    if (argument->selector == PROBE_BY_NAME && probe_point_is_user(point))
        return scanner_fail(scanner, argument->at,
                            "the arguments of %s have no names; give an index, such as "
                            "arg:0/name(%s)",
                            point->spelling, argument->source);
    return true;
}

static bool parse_argument(struct probe_scanner *scanner, struct probe_point *point, bool is_span,
                           size_t at)
{
    if (point->argument_count == PROBE_ARGUMENT_LIMIT)
        return scanner_fail(scanner, at, "a probe takes at most %d arguments",
                            PROBE_ARGUMENT_LIMIT);

    struct probe_argument *argument = &point->arguments[point->argument_count++];
    if (!parse_selector(scanner, argument) || !check_selector(scanner, point, is_span, argument))
        return false;

    at = scanner_skip(scanner);
    if (argument->selector == PROBE_EVERY_ARGUMENT && strspn(scanner->text + at, ":/") > 0)
        return scanner_fail(scanner, at, "* takes no type, name or weight; list the arguments");
    if (scanner_accept(scanner, ":") && !parse_type(scanner, argument))
        return false;

    while (scanner_accept(scanner, "/")) {
        if (!parse_modifier(scanner, argument))
            return false;
    }
    point->takes_stack |= argument->is_weight;
    return true;
}

static bool parse_path(struct probe_scanner *scanner, struct probe_point *point, size_t at)
{
    if (!probe_point_is_user(point))
        return scanner_fail(scanner, at, "%s is in the kernel, so it takes no path",
                            point->spelling);
    if (point->path)
        return scanner_fail(scanner, at,
                            "this probe already has a path; define a probe for each file");

    point->path_at = scanner_skip(scanner);
    point->path = scanner_value(scanner, ",)", "a file's name or path");
    return point->path;
}

static bool parse_pid(struct probe_scanner *scanner, struct probe_point *point, size_t at)
{
    char word[PROBE_NAME_SIZE];
    uint64_t pid;

    if (point->pid)
        return scanner_fail(scanner, at,
                            "this probe already has a pid; define a probe for each process");

    point->pid_at = scanner_skip(scanner);
    if (!scanner_word(scanner, word) || units_parse_number(word, 1, INT32_MAX, &pid))
        return scanner_fail(scanner, point->pid_at, "expected a pid, such as 1234");
    point->pid = (uint32_t)pid;
    return true;
}

static bool parse_option(struct probe_scanner *scanner, struct probe_point *point, bool is_span)
{
    size_t at = scanner_skip(scanner);
    char word[PROBE_NAME_SIZE];

    if (!scanner_word(scanner, word))
        return false;

    if (strcmp(word, "stack") == 0)
        return point->takes_stack = true;
    if (strcmp(word, "arg") == 0 && scanner_accept(scanner, ":"))
        return parse_argument(scanner, point, is_span, at);
    if (strcmp(word, "path") == 0 && scanner_accept(scanner, ":"))
        return parse_path(scanner, point, at);
    if (strcmp(word, "pid") == 0 && scanner_accept(scanner, ":"))
        return parse_pid(scanner, point, at);
    return scanner_fail(scanner, at, "expected arg:, stack, path: or pid:");
}

bool probe_options_parse(struct probe_scanner *scanner, struct probe_point *point, bool is_span)
{
    if (scanner_accept(scanner, ")"))
        return true;

    do {
        if (!parse_option(scanner, point, is_span))
            return false;
    } while (scanner_accept(scanner, ","));

    return scanner_accept(scanner, ")") ||
           scanner_fail(scanner, scanner->at, "expected ',' or ')'");
}

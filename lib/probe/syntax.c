#include "lib/probe/syntax.h"

#include "lib/probe/names.h"
#include "lib/probe/options.h"

#define KIND_NAMES "u, uret, uspan, usdt, k, kret, kspan, tp, raw_tp, bpf, bpfret or bpfspan"
#define SPAN_OF_SPANS "a span cannot be one end of another span; use an entry or a return"

struct kind {
    const char *spelling;
    enum probe_kind kind;
    bool is_return;
    bool is_span;
};

static const struct kind kinds[] = {
    {"u", PROBE_USER},
    {"uret", PROBE_USER, .is_return = true},
    {"uspan", PROBE_USER, .is_span = true},
    {"usdt", PROBE_USDT},
    {"k", PROBE_KERNEL},
    {"kret", PROBE_KERNEL, .is_return = true},
    {"kspan", PROBE_KERNEL, .is_span = true},
    {"tp", PROBE_TRACEPOINT},
    {"raw_tp", PROBE_RAW_TRACEPOINT},
    {"bpf", PROBE_BPF},
    {"bpfret", PROBE_BPF, .is_return = true},
    {"bpfspan", PROBE_BPF, .is_span = true},
};

static const struct kind *parse_kind(struct probe_scanner *scanner)
{
    size_t at = scanner_skip(scanner);
    char word[PROBE_NAME_SIZE] = "";

    scanner_word(scanner, word);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(word, kinds[i].spelling) != 0)
            continue;
        if (scanner_accept(scanner, ":"))
            return &kinds[i];

        scanner_fail(scanner, scanner->at, "expected ':' and a name");
        return NULL;
    }

    scanner_fail(scanner, at, "expected a kind of probe: " KIND_NAMES);
    return NULL;
}

static bool parse_name(struct probe_scanner *scanner, struct probe_point *point)
{
    const char *stops = ": \t\r\n(|~/";
    bool needs_group = point->kind == PROBE_USDT || point->kind == PROBE_TRACEPOINT;
    const char *form = point->kind == PROBE_USDT         ? "PROVIDER:NAME"
                       : point->kind == PROBE_TRACEPOINT ? "CATEGORY:NAME"
                                                         : "a name";

    point->name_at = scanner_skip(scanner);
    point->name =
        point->kind == PROBE_USER ? scanner_function(scanner) : scanner_value(scanner, stops, form);
    if (!point->name || (!needs_group && point->kind != PROBE_BPF))
        return point->name;

    size_t at = scanner->at;
    if (!scanner_accept(scanner, ":"))
        return !needs_group || scanner_fail(scanner, at, "expected %s", form);

    point->group = TAKE(point->name);
    point->name = scanner_value(scanner, stops, form);
    return point->name;
}

static char *copy_if_any(const char *text)
{
    return text ? memory_copy_string(text) : NULL;
}

/* The stack goes with the weight, so that the profile has both. */
static void split_span(struct probe_definition *definition)
{
    struct probe_point *entry = &definition->ends[0];
    struct probe_point *exit = &definition->ends[definition->end_count++];
    size_t count = entry->argument_count;

    *exit = *entry;
    exit->is_return = true;
    exit->group = copy_if_any(entry->group);
    exit->name = copy_if_any(entry->name);
    exit->path = copy_if_any(entry->path);
    exit->takes_stack = false;
    entry->argument_count = exit->argument_count = 0;

    for (size_t i = 0; i < count; i++) {
        struct probe_argument argument = entry->arguments[i];
        struct probe_point *owner = argument.selector == PROBE_RETURN_VALUE ? exit : entry;

        owner->arguments[owner->argument_count++] = argument;
        if (argument.is_weight) {
            entry->takes_stack = owner == entry;
            exit->takes_stack = owner == exit;
        }
    }
}

static bool parse_point(struct probe_scanner *scanner, struct probe_definition *definition)
{
    struct probe_point *point = &definition->ends[definition->end_count++];

    point->at = scanner_skip(scanner);
    const struct kind *kind = parse_kind(scanner);
    if (!kind)
        return false;
    if (kind->is_span && definition->end_count > 1)
        return scanner_fail(scanner, point->at, SPAN_OF_SPANS);

    point->kind = kind->kind;
    point->is_return = kind->is_return;
    point->spelling = kind->spelling;
    if (!parse_name(scanner, point) ||
        (scanner_accept(scanner, "(") && !probe_options_parse(scanner, point, kind->is_span)))
        return false;

    if (kind->is_span)
        split_span(definition);
    return true;
}

static void share_filters(const struct probe_point *from, struct probe_point *to)
{
    if (!to->path && from->path && probe_point_is_user(to)) {
        to->path = memory_copy_string(from->path);
        to->path_at = from->path_at;
    }
    if (!to->pid) {
        to->pid = from->pid;
        to->pid_at = from->pid_at;
    }
}

static bool parse_ends(struct probe_scanner *scanner, struct probe_definition *definition)
{
    if (!parse_point(scanner, definition))
        return false;

    while (scanner_accept(scanner, "~~")) {
        if (definition->end_count > 1)
            return scanner_fail(scanner, scanner->at - 2, SPAN_OF_SPANS);
        if (!parse_point(scanner, definition))
            return false;

        share_filters(&definition->ends[0], &definition->ends[1]);
        share_filters(&definition->ends[1], &definition->ends[0]);
    }
    return true;
}

static bool parse_setting(struct probe_scanner *scanner, struct probe_definition *definition)
{
    size_t at = scanner_skip(scanner);
    bool is_name = scanner_accept(scanner, "name:");
    char **value = is_name ? &definition->name : &definition->track;

    if (!is_name && !scanner_accept(scanner, "id:"))
        return scanner_fail(scanner, at, "expected name: or id:");
    if (*value)
        return scanner_fail(scanner, at, "this setting is given twice");

    at = scanner_skip(scanner);
    if (is_name)
        definition->name_at = at + (strspn(scanner->text + at, "'\"") > 0);
    *value = scanner_value(scanner, ",|", is_name ? "a name" : "the name of a track");
    return *value;
}

static bool parse_settings(struct probe_scanner *scanner, struct probe_definition *definition)
{
    if (!scanner_accept(scanner, "|"))
        return !scanner->text[scanner->at] ||
               scanner_fail(scanner, scanner->at,
                            "expected '(', '~~', '|' or the end; put a name with spaces in quotes");

    do {
        if (!parse_setting(scanner, definition))
            return false;
    } while (scanner_accept(scanner, ","));

    if (!scanner_accept(scanner, "|"))
        return scanner_fail(scanner, scanner->at, "expected ',' or '|'");
    return !scanner->text[scanner_skip(scanner)] ||
           scanner_fail(scanner, scanner->at, "expected the end of the definition");
}

static bool check_arguments(const struct probe_definition *definition,
                            struct probe_mistake *mistake)
{
    struct probe_names names = {0};
    bool has_weight = false;

    for (size_t end = 0; end < definition->end_count; end++) {
        names.first_of_end = names.count;

        for (size_t i = 0; i < definition->ends[end].argument_count; i++) {
            const struct probe_argument *argument = &definition->ends[end].arguments[i];

            if (argument->is_weight && has_weight)
                return probe_mistake_set(mistake, argument->at, "a probe has only one weight");
            has_weight |= argument->is_weight;

            if (argument->selector == PROBE_EVERY_ARGUMENT)
                names.is_open = true;
            else if (!probe_names_add(&names, probe_argument_name(argument)))
                return probe_mistake_set(mistake, argument->at,
                                         "two arguments are called %s; add /name(OTHER) to one",
                                         probe_argument_name(argument));
        }
    }
    return probe_names_check_template(&names, definition, mistake);
}

static char *default_name(const struct probe_definition *definition)
{
    size_t count = probe_definition_is_call(definition) ? 1 : definition->end_count;
    struct buffer name = {0};

    for (const struct probe_point *end = definition->ends; end < definition->ends + count; end++) {
        AUTO_FREE char *part =
            memory_format("%s%s%s%s", name.count ? " ~~ " : "", end->group ? end->group : "",
                          end->group ? ":" : "", end->name);
        probe_template_escape(&name, part);
    }
    return buffer_text(&name);
}

bool probe_definition_parse(struct probe_definition *definition, const char *text,
                            const char *origin, struct probe_mistake *mistake)
{
    *definition = (struct probe_definition){memory_copy_string(text), memory_copy_string(origin)};
    struct probe_scanner scanner = {definition->text, .mistake = mistake};

    if (strlen(text) > PROBE_TEXT_LIMIT)
        return probe_mistake_set(mistake, PROBE_TEXT_LIMIT, "a definition is at most %d bytes",
                                 PROBE_TEXT_LIMIT);
    if (!parse_ends(&scanner, definition) || !parse_settings(&scanner, definition))
        return false;

    if (!definition->name)
        definition->name = default_name(definition);
    if (!definition->track)
        definition->track = memory_copy_string("");
    return check_arguments(definition, mistake);
}

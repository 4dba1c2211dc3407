#include "lib/trace/analysis/span_fields.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/trace/arguments.h"

#define OPERATOR_CHARACTERS "<>=!~"
#define ARGUMENT_PREFIX "args."
#define FILTER_FORM "a field, one of < <= > >= = != ~ and a value, such as 'latency>1ms'"

static bool parse_field(const char *text, size_t length, struct span_field *field)
{
    static const char *const names[] = {
        "latency", "running", "runnable", "blocked", "unknown", "start",
        "end",     "pid",     "tid",      "name",    "comm",    "thread",
    };
    size_t prefix = text_starts_with(text, ARGUMENT_PREFIX) ? strlen(ARGUMENT_PREFIX) : 0;

    _Static_assert(ARRAY_SIZE(names) == SPAN_ARGUMENT, "every field needs a name");
    *field = (struct span_field){SPAN_ARGUMENT, text + prefix, length - prefix};
    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
        size_t own = strlen(names[kind]);

        /* JSON's keys will do too. */
        if (text_starts_with(text, names[kind]) &&
            (length == own ||
             (kind <= SPAN_END && length == own + 3 && text_starts_with(text + own, "_ns"))))
            field->kind = (enum span_field_kind)kind;
    }
    return length > prefix;
}

const char *span_field_set_option(void *field, const char *value)
{
    return parse_field(value, strlen(value), field) ? NULL : SPAN_FIELD_NAMES " or an argument";
}

static bool parse_operator(const char *text, size_t length, struct span_filter *filter)
{
    static const char *const operators[] = {"<", "<=", ">", ">=", "=", "==", "!=", "~"};

    for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
        if (strlen(operators[i]) != length || strncmp(text, operators[i], length) != 0)
            continue;

        filter->passes[0] = *text == '<' || *text == '!';
        filter->passes[1] = *text != '!' && text[length - 1] == '=';
        filter->passes[2] = *text == '>' || *text == '!';
        filter->seeks_part = *text == '~';
        return true;
    }
    return false;
}

static bool parse_number(const char *text, __int128 *number)
{
    const char *digits = text + (*text == '-');
    char *end;

    errno = 0;
    *number = strtoull(digits, &end, text_starts_with(digits, "0x") ? 16 : 10);
    *number *= *text == '-' ? -1 : 1;
    return isdigit((unsigned char)*digits) && !*end && errno == 0;
}

/* A bare number could mean seconds, the table's milliseconds, or JSON's nanoseconds. */
static int parse_time(const struct span_field *field, const char *text, uint64_t *time)
{
    bool is_bare = text[strspn(text, "0123456789.")] == '\0';

    if (is_bare && memchr(field->name, '_', field->length))
        return units_parse_number(text, 0, UINT64_MAX, time);
    return is_bare && strcmp(text, "0") != 0 ? -EINVAL
                                             : units_parse_duration(text, 0, UINT64_MAX, time);
}

static const char *parse_value(struct span_filter *filter, const char *text)
{
    enum span_field_kind kind = filter->field.kind;
    uint64_t number = 0;

    filter->text = text;
    if (kind >= SPAN_NAME) {
        filter->is_number = parse_number(text, &filter->number);
        return NULL;
    }

    int error = kind <= SPAN_END ? parse_time(&filter->field, text, &number)
                                 : units_parse_number(text, 0, UINT32_MAX, &number);
    filter->is_number = true;
    filter->number = number;
    if (filter->seeks_part)
        return "a text field before ~";
    if (error)
        return kind <= SPAN_END ? "a duration after the operator, such as 20us, 1.5ms or 2s"
                                : "an id after the operator";
    return NULL;
}

const char *span_filter_parse(const char *text, struct span_filter *filter)
{
    const char *field = text + strspn(text, " ");
    size_t field_length = strcspn(field, OPERATOR_CHARACTERS " ");
    const char *sign = field + field_length + strspn(field + field_length, " ");
    size_t sign_length = strspn(sign, OPERATOR_CHARACTERS);

    if (!parse_field(field, field_length, &filter->field) ||
        !parse_operator(sign, sign_length, filter))
        return FILTER_FORM;
    return parse_value(filter, sign + sign_length + strspn(sign + sign_length, " "));
}

static struct span_value value_of_argument(const struct span_row *row,
                                           const struct span_field *field)
{
    struct trace_argument argument;

    if (!trace_argument_find(row->arguments, field->name, field->length, &argument) ||
        argument.type == TRACE_ARGUMENT_UNREADABLE)
        return (struct span_value){false};
    if (argument.type == TRACE_ARGUMENT_STRING)
        return (struct span_value){true, argument.text};
    if (argument.type == TRACE_ARGUMENT_SIGNED)
        return (struct span_value){true, .number = (int64_t)argument.number};
    return (struct span_value){true, .number = argument.number};
}

struct span_value span_value_of(const struct span_row *row, const struct span_field *field,
                                uint64_t origin)
{
    const char *texts[] = {row->name, row->comm, row->thread};
    int64_t numbers[] = {
        [SPAN_LATENCY] = (int64_t)(row->interval.end - row->interval.begin),
        [SPAN_RUNNING] = (int64_t)row->spent[TRACE_STATE_RUNNING],
        [SPAN_RUNNABLE] = (int64_t)row->spent[TRACE_STATE_RUNNABLE],
        [SPAN_BLOCKED] = (int64_t)row->spent[TRACE_STATE_BLOCKED],
        [SPAN_UNKNOWN] = (int64_t)row->spent[TRACE_STATE_UNKNOWN],
        [SPAN_START] = (int64_t)(row->interval.begin - origin),
        [SPAN_END] = (int64_t)(row->interval.end - origin),
        [SPAN_PID] = row->pid,
        [SPAN_TID] = row->tid,
    };

    if (field->kind == SPAN_ARGUMENT)
        return value_of_argument(row, field);
    if (field->kind >= SPAN_NAME)
        return (struct span_value){true, texts[field->kind - SPAN_NAME]};
    return (struct span_value){true, .number = numbers[field->kind]};
}

int span_value_compare(struct span_value left, struct span_value right)
{
    if (left.text && right.text)
        return COMPARE(strcmp(left.text, right.text), 0);
    if (left.text || right.text)
        return left.text ? 1 : -1;
    return COMPARE(left.number, right.number);
}

bool span_filter_accepts(const struct span_filter *filter, struct span_value value)
{
    struct span_value own = {true, value.text ? filter->text : NULL, filter->number};

    if (!value.is_present)
        return false;
    if (filter->seeks_part)
        return value.text && strstr(value.text, filter->text);
    if (!value.text && !filter->is_number)
        return filter->passes[0] && filter->passes[2];
    return filter->passes[span_value_compare(value, own) + 1];
}

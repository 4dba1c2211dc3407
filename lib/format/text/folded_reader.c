#include "lib/format/text/folded_reader.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/format/common/amount.h"
#include "lib/format/common/limits.h"
#include "lib/profile/builder.h"
#include "lib/profile/runtimes.h"

#define BLANKS " \t\v\f\032"

/* So that a few stray lines do not get a tiny file refused. */
#define TOLERATED_SKIPPED_LINES 5

struct reader {
    struct input *input;
    struct profile *profile;
    struct amount_unit unit;
    /* By string, the frame of that name, or 0. */
    VECTOR(uint32_t) frames;
    uint64_t sum;
    uint64_t frame_count;
    size_t line_number;
    size_t usable_lines;
    size_t lines_with_two_counts;
    bool has_calls;
};

/* perf's scripts and async-profiler mark kinds with a suffix, and py-spy adds the file. */
static enum frame_kind kind_of(const char *name)
{
    if (text_ends_with(name, "_[k]") || strcmp(name, "[kernel]") == 0)
        return FRAME_KERNEL;
    if (text_ends_with(name, "_[j]") || text_ends_with(name, "_[i]"))
        return FRAME_JIT;
    if (runtime_terms_by_folded_name(name))
        return FRAME_MANAGED;

    bool is_note = *name == '[' && text_ends_with(name, "]") && !strpbrk(name, "./");
    return is_note ? FRAME_MARKER : FRAME_NATIVE;
}

static uint32_t add_frame(struct reader *reader, const char *name)
{
    struct profile *profile = reader->profile;
    uint32_t string = profile_add_string(profile, name);

    while (reader->frames.count <= string)
        vector_push(&reader->frames, 0);
    if (!reader->frames.items[string]) {
        enum frame_kind kind = kind_of(name);

        reader->frames.items[string] =
            kind == FRAME_MANAGED
                ? profile_add_managed_frame(profile, runtime_terms_by_folded_name(name), name)
                : profile_add_named_frame(profile, kind, name);
        reader->input->shortened_names += strlen(name) > STRING_LIMIT;
    }
    return reader->frames.items[string];
}

static char *trim(char *text, char *end)
{
    while (end > text && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return text + strspn(text, BLANKS);
}

static bool add_stack(struct reader *reader, char *names, struct profile_total *total)
{
    size_t depth = 0;

    for (char *rest = names; rest;) {
        char *end = strchrnul(rest, ';');
        char *next = *end ? end + 1 : NULL;
        const char *name = trim(rest, end);

        rest = next;
        if (!*name)
            continue;
        if (++depth > INPUT_DEPTH_LIMIT)
            return input_refuse(reader->input, INPUT_TOO_DEEP);

        /* smolder's own lines have the process's name before any marker. */
        if (depth <= 2 && *name == '[' && !total->loss)
            total->loss = loss_from_marker(name);
        total->stack = profile_add_stack(reader->profile, total->stack, add_frame(reader, name));
    }

    if (depth == 0)
        total->stack = profile_add_stack(reader->profile, 0, add_frame(reader, "[no stack]"));
    reader->frame_count += depth;
    if (reader->frame_count > INPUT_FRAME_LIMIT)
        return input_refuse(reader->input, INPUT_TOO_MANY_FRAMES);
    return !profile_is_full(reader->profile) || input_refuse(reader->input, INPUT_TOO_VARIED);
}

/* The first fraction of a count moves everything that has been read to a finer unit. */
static bool make_room_for_fractions(struct reader *reader)
{
    struct profile *profile = reader->profile;

    if (reader->sum > INPUT_TOTAL_LIMIT / AMOUNT_FINE_SCALE)
        return false;

    for (size_t i = 1; i < profile->totals.count; i++)
        profile->totals.items[i].value *= AMOUNT_FINE_SCALE;
    reader->sum *= AMOUNT_FINE_SCALE;
    reader->unit = (struct amount_unit){AMOUNT_UNIT_FINE_COUNT, AMOUNT_FINE_SCALE};
    return true;
}

/* A long double holds any 64-bit count exactly. */
static bool parse_number(const char *text, long double *number)
{
    char *end;

    if (text[strspn(text, "0123456789.eE+-")] || *text == '-')
        return false;
    *number = strtold(text, &end);
    return end > text && !*end;
}

static bool take_amounts(struct reader *reader, long double number, struct profile_total *total)
{
    if (number * reader->unit.scale > INPUT_TOTAL_LIMIT - reader->sum)
        return false;
    if (strcmp(reader->unit.name, PROFILE_UNIT_COUNT) == 0 && number != (uint64_t)number &&
        (!make_room_for_fractions(reader) || number * AMOUNT_FINE_SCALE > INPUT_TOTAL_LIMIT))
        return false;

    bool is_count =
        !amount_is_time(reader->unit.name) && strcmp(reader->unit.name, PROFILE_UNIT_BYTES) != 0;
    total->value = (uint64_t)(number * reader->unit.scale + 0.5L);
    total->count = is_count ? (uint64_t)(number + 0.5L) : 1;
    reader->sum += total->value;
    return reader->sum <= INPUT_TOTAL_LIMIT;
}

bool folded_is_comment(const char *line)
{
    /* A JavaScript method may be called "#run". */
    if (*line == '#')
        return !isalpha((unsigned char)line[1]) || !strchr(line, ';');
    return text_starts_with(line, "// ");
}

bool folded_ends_in_count(const char *text)
{
    const char *space = strrchr(text, ' ');
    long double number;

    return space && space > text && parse_number(space + 1, &number);
}

static bool add_line(struct reader *reader, char *line)
{
    struct input *input = reader->input;
    struct profile_total total = {.stream = 1};
    long double number;

    line = trim((char *)text_skip_mark(line), strchr(line, '\0'));
    if (!*line || folded_is_comment(line))
        return true;

    char *last = strchr(line, '\0');
    while (last > line && !strchr(BLANKS, last[-1]))
        last--;
    if (last == line || !parse_number(last, &number)) {
        if (input->skipped_lines++ == 0)
            input->first_skipped_line = reader->line_number;
        return true;
    }

    bool follows_space = last[-1] == ' ';
    last[-1] = '\0';
    reader->usable_lines++;
    reader->lines_with_two_counts += follows_space && folded_ends_in_count(line);
    reader->has_calls |= strchr(line, ';') != NULL;
    if (!take_amounts(reader, number, &total))
        return input_refuse(input, INPUT_TOTAL_TOO_HIGH);
    if (total.value > 0 && !add_stack(reader, line, &total))
        return false;
    if (total.value > 0)
        profile_add_total(reader->profile, total);
    return true;
}

static bool add_lines(struct reader *reader, struct cursor bytes)
{
    /* Only a file with no line feed at all can be one whose lines end in carriage returns. */
    char ending = memchr(bytes.next, '\n', bytes.left) ? '\n' : '\r';
    AUTO_BUFFER struct buffer line = {0};

    while (bytes.left > 0) {
        const uint8_t *end = memchr(bytes.next, ending, bytes.left);
        size_t length = end ? (size_t)(end - bytes.next) : bytes.left;

        line.count = 0;
        buffer_append(&line, cursor_take(&bytes, length + (end != NULL)), length);
        while (line.count > 0 && line.items[line.count - 1] == '\r')
            line.count--;

        reader->line_number++;
        if (!add_line(reader, buffer_text(&line)))
            return false;
    }
    return true;
}

/* Many kinds of text have some lines that end in a number. */
static bool check_is_folded(const struct reader *reader)
{
    struct input *input = reader->input;

    if (reader->usable_lines == 0)
        return input_refuse(input, "it is not pprof, and no line is a folded stack such as "
                                   "'main;work 5'");
    if (!reader->has_calls && input->skipped_lines > reader->usable_lines &&
        input->skipped_lines > TOLERATED_SKIPPED_LINES)
        return input_refuse(input, "it is not pprof, and most lines are not folded stacks such as "
                                   "'main;work 5'");
    if (reader->lines_with_two_counts == reader->usable_lines)
        return input_refuse(input, "it is a folded difference, with two counts on every line; give "
                                   "both profiles to 'flamegraph diff'. If the first number is "
                                   "part of a name, put a tab after it");
    return true;
}

bool folded_read(struct cursor bytes, struct input *input, struct profile *profile)
{
    struct reader reader = {input, profile,
                            amount_find_unit(input->folded_unit ? input->folded_unit : "")};

    input->unit_scale = reader.unit.scale;
    bool is_read = add_lines(&reader, bytes);

    vector_deinit(&reader.frames);
    profile_add_stream(profile, FOLDED_TYPE, reader.unit.name, 0);
    return is_read && check_is_folded(&reader);
}

#include "lib/format/text/wait_places.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/profile/waits/pattern.h"

#define ELLIPSIS "..."
#define SEPARATOR " < "

/* These run as part of the function that contains them. */
#define COMPREHENSIONS "*<genexpr>|*<listcomp>|*<dictcomp>|*<setcomp>"
#define GO_PLUMBING "runtime.*|*.gowrap*"

static uint32_t name_of(const struct profile *profile, const struct wait_call *call)
{
    return profile->symbols.items[call->symbol].name;
}

/* Ruby calls a block "block in METHOD", or "block (2 levels) in METHOD". */
static const char *method_of_block(const char *name)
{
    const char *in = pattern_matches("block in *|block (*", name) ? strstr(name, " in ") : NULL;

    return in ? in + strlen(" in ") : NULL;
}

/* With --lines, a comprehension or a block has a line of its own to show, and stays. */
static bool is_part_of_caller(const struct profile *profile, uint32_t inner, uint32_t outer)
{
    const char *name = profile_string(profile, inner);
    const char *caller = profile_string(profile, outer);
    const char *method = method_of_block(name);

    if (method)
        return strcmp(method, method_of_block(caller) ?: caller) == 0;
    return pattern_matches(COMPREHENSIONS, name) &&
           (name[0] == '<' || text_starts_with(name, caller));
}

static const struct wait_call *find_callee(const struct wait_stack *stack)
{
    enum code_origin origin = stack->best->origin;
    enum code_origin least = origin_is_managed(origin) ? ORIGIN_STANDARD : ORIGIN_SYSTEM;

    for (size_t i = (size_t)(stack->best - stack->calls); i-- > 0;) {
        if (stack->calls[i].origin >= least && stack->calls[i].origin != origin)
            return &stack->calls[i];
    }
    return NULL;
}

static struct wait_place place_of(const struct profile *profile, const struct wait_stack *stack,
                                  bool shows_callee)
{
    struct wait_place place = {0};
    size_t depth = 0;

    if (!stack->best || stack->best->origin == ORIGIN_SCHEDULER)
        return place;

    /* A script that only starts a server would otherwise stand for all that the server does. */
    shows_callee |=
        pattern_matches_function(TOP_LEVEL_FUNCTIONS, wait_call_name(profile, stack->best));

    const struct wait_call *callee = shows_callee ? find_callee(stack) : NULL;
    if (callee)
        place.names[depth++] = name_of(profile, callee);
    place.has_callee = (uint32_t)depth;

    for (const struct wait_call *call = stack->best; call < stack->calls + stack->count; call++) {
        uint32_t name = name_of(profile, call);
        if (call->origin != stack->best->origin ||
            (depth > place.has_callee && place.names[depth - 1] == name))
            continue;
        if (!wait_call_is_named(profile, call) && wait_call_is_named(profile, stack->best))
            continue;

        if (depth > place.has_callee && is_part_of_caller(profile, place.names[depth - 1], name))
            depth--;
        if (depth == PLACE_DEPTH)
            break;
        place.names[depth++] = name;
    }
    return place;
}

/* Every goroutine ends in the same calls. One with only Go's own code is known by its first ones.
 */
static struct wait_place place_of_goroutine(const struct profile *profile, struct wait_stack stack)
{
    size_t depth = 0;

    for (size_t i = stack.count; i-- > 0 && depth < PLACE_DEPTH;) {
        const struct wait_call *call = &stack.calls[i];

        if (call->origin == ORIGIN_NATIVE_STANDARD &&
            !pattern_matches_function(GO_PLUMBING, wait_call_name(profile, call))) {
            stack.best = call;
            depth++;
        }
    }
    return place_of(profile, &stack, false);
}

struct wait_place wait_place_of_waiter(const struct profile *profile, const struct wait *wait)
{
    const struct wait_call *best = wait->waiter.best;
    if (best && best->origin == ORIGIN_NATIVE_STANDARD &&
        pattern_matches_function("runtime.gopark", wait_call_name(profile, best)))
        return place_of_goroutine(profile, wait->waiter);

    bool is_chosen = !wait_is_involuntary(profile, wait);
    struct wait_place place = place_of(profile, &wait->waiter, is_chosen);

    /* Without a cause, as in `gpu_idle`, the thread may have been running. */
    if (is_chosen && wait->cause && best && origin_is_own(best->origin))
        place.line = profile->symbols.items[best->symbol].line;
    return place;
}

struct wait_place wait_place_of_culprit(const struct profile *profile, const struct wait *wait)
{
    const struct wait_stack *stack = &wait->culprit;

    if (stack->count == 0)
        return (struct wait_place){0};
    if (stack->best->origin >= ORIGIN_SYSTEM)
        return place_of(profile, stack, false);
    return (struct wait_place){{name_of(profile, &stack->calls[stack->count - 1])}};
}

void wait_text_write(const char *text, size_t width, struct buffer *line)
{
    size_t length = strlen(text);

    if (length <= width) {
        buffer_append(line, text, length);
        return;
    }

    length = width - MINIMUM(width, strlen(ELLIPSIS));
    while (length > 0 && utf8_is_continuation((uint8_t)text[length]))
        length--;
    buffer_format(line, "%.*s" ELLIPSIS, (int)length, text);
}

/* Skips Java's "com.shop." before a class, and Go's "example.com/shop/" before a package. */
static const char *skip_package(const char *name)
{
    const char *end = name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-./");
    const char *slash = memrchr(name, '/', (size_t)(end - name));

    if (slash)
        return slash + 1;

    bool is_class = end > name && end[-1] == '.' && isupper((uint8_t)*end) &&
                    memchr(end, '.', strcspn(end, " "));
    return is_class ? end : name;
}

/* Of C++ and Rust, it keeps what is outside all brackets. */
static void append_short_name(const char *name, struct buffer *text)
{
    size_t depth = 0;

    if (!strstr(name, "::") || name[0] == '<' || strstr(name, "operator") ||
        method_of_block(name)) {
        buffer_append_text(text, skip_package(name));
        return;
    }

    for (; *name; name++) {
        depth += *name == '<' || *name == '(';
        if (depth == 0)
            vector_push(text, *name);
        else
            depth -= *name == '>' || *name == ')';
    }
}

static void join(const struct profile *profile, const struct wait_place *place, size_t count,
                 bool is_short, struct buffer *text)
{
    text->count = 0;
    for (size_t i = 0; i < count && place->names[i]; i++) {
        const char *name = profile_string(profile, place->names[i]);

        buffer_append_text(text, i > 0 ? SEPARATOR : "");
        if (is_short)
            append_short_name(name, text);
        else
            buffer_append_text(text, name);
        if (i == place->has_callee && place->line)
            buffer_format(text, ":%u", place->line);
    }
}

void wait_place_write(const struct profile *profile, const struct wait_place *place, size_t width,
                      struct buffer *line)
{
    AUTO_BUFFER struct buffer text = {0};

    join(profile, place, PLACE_DEPTH, false, &text);
    for (size_t count = PLACE_DEPTH; text.count > width && count >= 2; count--)
        join(profile, place, count, true, &text);

    /* The program's own function matters more than the library's that it called. */
    struct wait_place own = {{place->names[place->has_callee]}, .line = place->line};
    if (text.count > width)
        join(profile, &own, 1, true, &text);
    wait_text_write(text.count > 0 ? buffer_text(&text) : "-", width, line);
}

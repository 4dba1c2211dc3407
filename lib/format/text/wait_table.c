#include "lib/format/text/wait_table.h"

#include "lib/base/input/units.h"
#include "lib/base/text.h"
#include "lib/format/common/amount.h"
#include "lib/profile/derived/types.h"

#define PLACE_DEPTH 3
#define PLACES_PER_GROUP 4
#define NAME_WIDTH 60

/* The threads of one name in one service. Both are strings. */
struct group {
    uint32_t service;
    uint32_t thread;
    uint64_t value;
};

/* Names of the innermost functions that say what is going on, leaf first. */
struct path {
    uint32_t names[PLACE_DEPTH];
};

struct place {
    uint32_t group;
    uint32_t state;
    struct path waiter;
    struct path waker;
    uint64_t value;
    uint64_t group_value;
};

static bool is_in_libc(const struct profile *profile, const struct profile_frame *frame)
{
    const char *file =
        text_base_name(profile_string(profile, profile->modules.items[frame->module].path));

    return text_starts_with(file, "libc.so") || text_starts_with(file, "libc-") ||
           text_starts_with(file, "libpthread") || text_starts_with(file, "ld-musl");
}

/* How much a frame tells someone who knows the program. */
static int rank(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->kind == FRAME_MANAGED)
        return 3;
    if (frame->kind == FRAME_KERNEL || frame->kind == FRAME_MARKER || frame->kind == FRAME_GPU)
        return 0;
    return is_in_libc(profile, frame) ? 1 : 2;
}

/*
 * Starts at the function that the most telling frame called, such as the one in libc. Goes up to
 * the root or the waker's marker, and returns what lies beyond that.
 */
static uint32_t find_path(const struct profile *profile, uint32_t stack, struct path *path)
{
    size_t depth = 0;
    uint32_t callee = 0;
    int best = 0;

    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        if (frame->kind == FRAME_MARKER &&
            strcmp(profile_frame_name(profile, frame), PROFILE_WOKEN_BY) == 0)
            return profile->stacks.items[stack].parent;

        int frame_rank = rank(profile, frame);
        if (frame_rank > best) {
            *path = (struct path){{frame_rank == 2 && best == 1 ? callee : 0}};
            depth = path->names[0] != 0;
            best = frame_rank;
        }
        for (uint32_t link = frame->symbol; link; link = profile->symbols.items[link].caller) {
            callee = profile->symbols.items[link].name;
            if (frame_rank == best && depth < PLACE_DEPTH)
                path->names[depth++] = callee;
        }
    }
    return 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct place *first = left;
    const struct place *second = right;

    if (first->group_value != second->group_value)
        return COMPARE(second->group_value, first->group_value);
    if (first->group != second->group)
        return COMPARE(first->group, second->group);
    return COMPARE(second->value, first->value);
}

static void write_path(const struct profile *profile, const struct path *path, struct buffer *line)
{
    for (size_t i = 0; i < PLACE_DEPTH && path->names[i]; i++) {
        const char *name = profile_string(profile, path->names[i]);
        buffer_format(line, "%s%.*s%s", i > 0 ? " < " : "", NAME_WIDTH, name,
                      strlen(name) > NAME_WIDTH ? "..." : "");
    }
}

static void write_line(uint64_t value, uint64_t whole, struct buffer *line, struct buffer *output)
{
    buffer_format(output, "%6.2f%% %11s  ", 100.0 * (double)value / (double)whole,
                  units_format_duration(value).text);
    buffer_append_printable(output, buffer_text(line));
    vector_push(output, '\n');
    line->count = 0;
}

static void write_places(const struct profile *profile, const struct group *groups,
                         const struct place *places, size_t count, uint64_t whole,
                         struct buffer *output)
{
    AUTO_BUFFER struct buffer line = {0};
    size_t shown = 0;

    buffer_format(output, "%7s %11s  service / thread, then its longest waits\n", "share", "time");
    for (const struct place *place = places; place < places + count; place++, shown++) {
        const struct group *group = &groups[place->group];

        if (place == places || place->group != place[-1].group) {
            buffer_format(&line, "%s / %s",
                          group->service ? profile_string(profile, group->service) : "-",
                          group->thread ? profile_string(profile, group->thread) : "-");
            write_line(group->value, whole, &line, output);
            shown = 0;
        }
        if (shown >= PLACES_PER_GROUP || (shown > 0 && place->value < group->value / 100))
            continue;

        buffer_format(&line, "  %-9s", profile_string(profile, place->state));
        write_path(profile, &place->waiter, &line);
        buffer_append_text(&line, place->waker.names[0] ? ", woken by " : "");
        write_path(profile, &place->waker, &line);
        write_line(place->value, whole, &line, output);
    }
    vector_push(output, '\n');
}

bool wait_table_applies(const struct profile *profile, uint32_t stream)
{
    const char *type = profile_string(profile, profile->streams.items[stream].type);

    if (!amount_is_time(profile_string(profile, profile->streams.items[stream].unit)) ||
        (!profile_type_is_waiting(type) && strcmp(type, PROFILE_TYPE_GPU_IDLE) != 0))
        return false;

    profile_for_each(&profile->totals, total) {
        if (total->stream == stream && (profile_find_text(profile, total->labels, "service") ||
                                        profile_find_text(profile, total->labels, "comm")))
            return true;
    }
    return false;
}

void wait_table_write(const struct profile *profile, uint32_t stream, uint64_t whole,
                      struct buffer *output)
{
    AUTO_TABLE TABLE(struct group) groups;
    AUTO_TABLE TABLE(struct place) places;

    table_init_keyed(&groups, offsetof(struct group, value));
    table_init_keyed(&places, offsetof(struct place, value));
    profile_for_each(&profile->totals, total) {
        if (total->stream != stream || total->value == 0)
            continue;

        struct group group = {profile_find_text(profile, total->labels, "service")
                                  ?: profile_find_text(profile, total->labels, "comm"),
                              profile_find_text(profile, total->labels, "thread")};
        struct place place = {table_intern(&groups, &group),
                              profile_find_text(profile, total->labels, "state")};
        uint32_t waiter = find_path(profile, total->stack, &place.waiter);
        if (waiter) {
            place.waker = place.waiter;
            place.waiter = (struct path){0};
            find_path(profile, waiter, &place.waiter);
        }

        uint32_t index = table_intern(&places, &place);
        places.items[index].value += total->value;
        groups.items[place.group].value += total->value;
    }

    for (size_t i = 1; i < places.count; i++)
        places.items[i].group_value = groups.items[places.items[i].group].value;
    qsort(places.items + 1, places.count - 1, sizeof(struct place), compare_places);
    write_places(profile, groups.items, places.items + 1, places.count - 1, whole, output);
}

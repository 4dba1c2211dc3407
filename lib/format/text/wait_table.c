#include "lib/format/text/wait_table.h"

#include "lib/base/input/units.h"
#include "lib/format/common/amount.h"
#include "lib/format/text/wait_sums.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/waits/idle.h"

/* What is left of a line of 100 columns, after its share and its time. */
#define TEXT_WIDTH 80
#define CAUSE_WIDTH 20
#define SERVICE_WIDTH 24
#define POOL_WIDTH 15

/* A group, and any row but a group's first, needs this part of the time that is not idle. */
#define LEAST_PART 100
/* This part of one thread's time is also enough, so that a large pool cannot hide other waits. */
#define LEAST_PART_OF_THREAD 10
#define ROWS_PER_GROUP 4
#define ROWS_PER_GROUP_OF_SERVICES 8

struct writer {
    const struct wait_sums *sums;
    uint64_t whole;
    uint64_t least;
    struct buffer line;
    struct buffer *output;
};

static void end_line(struct writer *writer, uint64_t value)
{
    buffer_format(writer->output, "%6.2f%% %10s  ", 100.0 * (double)value / (double)writer->whole,
                  units_format_duration(value).text);
    buffer_append_printable(writer->output, buffer_text(&writer->line));
    vector_push(writer->output, '\n');
    writer->line.count = 0;
}

static size_t room_left(const struct writer *writer)
{
    return TEXT_WIDTH - MINIMUM(writer->line.count, (size_t)TEXT_WIDTH);
}

/* The table's heading names the service, if there is only one. */
static void write_threads(const struct wait_sums *sums, struct wait_threads threads,
                          bool names_service, struct buffer *line)
{
    if (names_service) {
        wait_text_write(threads.service ? profile_string(sums->profile, threads.service) : "-",
                        SERVICE_WIDTH, line);
        buffer_append_text(line, threads.pool ? " / " : "");
    }
    wait_text_write(string_table_get(&sums->pools.names, threads.pool), POOL_WIDTH, line);
}

static void write_heading(struct writer *writer, const struct wait_group *group)
{
    static const char *const words[] = {
        [BLAME_BY] = " by ", [BLAME_WOKEN_BY] = ", woken by ", [BLAME_HELD_BY] = ", held by "};
    const struct profile *profile = writer->sums->profile;
    AUTO_BUFFER struct buffer part = {0};

    if (group->cause)
        wait_text_write(profile_string(profile, group->cause), CAUSE_WIDTH, &writer->line);
    else
        write_threads(writer->sums, group->threads, true, &writer->line);

    if (group->blame != BLAME_NONE) {
        buffer_format(&part, " (%.0f%% of %s)",
                      100.0 * (double)group->value / (double)group->cause_value,
                      buffer_text(&writer->line));
        buffer_append_text(&writer->line, words[group->blame]);
        if (group->culprit.names[0])
            wait_place_write(profile, &group->culprit, room_left(writer) - part.count,
                             &writer->line);
        else
            buffer_append_text(&writer->line, "others");
        buffer_append_text(&writer->line, buffer_text(&part));
    }
    end_line(writer, group->value);
}

static void write_row(struct writer *writer, const struct wait_row *row)
{
    const struct wait_sums *sums = writer->sums;
    AUTO_BUFFER struct buffer threads = {0};

    if (sums->groups.items[row->group].cause && (row->threads.pool || !sums->service)) {
        buffer_append_text(&threads, "  (");
        write_threads(sums, row->threads, !sums->service, &threads);
        buffer_append_text(&threads, ")");
    }

    buffer_append_text(&writer->line, "  ");
    wait_place_write(sums->profile, &row->place, room_left(writer) - threads.count, &writer->line);
    buffer_append_text(&writer->line, buffer_text(&threads));
    end_line(writer, row->value);
}

static void write_group(struct writer *writer, const struct wait_row *first)
{
    const struct wait_sums *sums = writer->sums;
    const struct wait_group *group = &sums->groups.items[first->group];
    const struct wait_row *row = first;
    ptrdiff_t limit = sums->service ? ROWS_PER_GROUP : ROWS_PER_GROUP_OF_SERVICES;
    uint64_t rest = 0;
    size_t rest_count = 0;

    write_heading(writer, group);
    for (; row < sums->rows.items + sums->rows.count && row->group == first->group; row++) {
        if (row == first || (row - first < limit && row->value >= writer->least)) {
            write_row(writer, row);
        } else {
            rest += row->value;
            rest_count++;
        }
    }

    if (rest_count > 0 && rest >= writer->least) {
        buffer_format(&writer->line, "  and %zu more place%s", rest_count,
                      rest_count > 1 ? "s" : "");
        end_line(writer, rest);
    }
}

/* Where there are causes, it names each once. */
static void write_small_groups(struct writer *writer)
{
    const struct wait_sums *sums = writer->sums;
    AUTO_BUFFER struct buffer causes = {0};
    uint32_t last_cause = 0;
    uint64_t value = 0;

    profile_for_each(&sums->groups, group) {
        if (group->value >= writer->least)
            continue;

        if (group->cause != last_cause)
            buffer_format(&causes, "%s%s", causes.count > 0 ? ", " : ": ",
                          profile_string(sums->profile, group->cause));
        last_cause = group->cause;
        value += group->value;
    }

    if (value > 0) {
        buffer_append_text(&writer->line, "smaller groups");
        wait_text_write(buffer_text(&causes), room_left(writer), &writer->line);
        end_line(writer, value);
    }
}

static void write_idlers(struct writer *writer)
{
    const struct wait_sums *sums = writer->sums;
    const size_t kept_room = strlen(" and 1000 more");

    buffer_append_text(&writer->line, WAITING_FOR_WORK ": ");
    for (size_t i = 1; i < sums->idlers.count; i++) {
        const struct wait_idler *idler = &sums->idlers.items[i];
        AUTO_BUFFER struct buffer name = {0};

        if (idler->threads.pool || !sums->service)
            write_threads(sums, idler->threads, !sums->service, &name);
        else
            wait_place_write(sums->profile, &idler->place, TEXT_WIDTH / 2, &name);

        if (i > 1 && strlen(", ") + name.count + kept_room > room_left(writer)) {
            buffer_format(&writer->line, " and %zu more", sums->idlers.count - i);
            break;
        }
        buffer_format(&writer->line, "%s%s", i > 1 ? ", " : "", buffer_text(&name));
    }
    end_line(writer, sums->idle_value);
}

static void write_columns(const struct wait_sums *sums, struct buffer *output)
{
    AUTO_BUFFER struct buffer line = {0};

    buffer_format(&line, "%7s %10s  ", "share", "time");
    if (sums->groups.count > 1 && !sums->groups.items[1].cause) {
        buffer_append_text(&line, "service / thread, then its longest waits");
    } else {
        buffer_append_text(&line, "cause, then its longest waits");
        buffer_append_text(&line, sums->service ? " in " : "");
        wait_text_write(profile_string(sums->profile, sums->service), TEXT_WIDTH / 2, &line);
    }
    buffer_append_printable(output, buffer_text(&line));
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

static uint64_t least_time_shown(const struct profile *profile, uint64_t busy_time)
{
    uint64_t least = busy_time / LEAST_PART;

    return profile->end > profile->begin
               ? MINIMUM(least, (profile->end - profile->begin) / LEAST_PART_OF_THREAD)
               : least;
}

void wait_table_write(const struct profile *profile, uint32_t stream, uint64_t whole,
                      struct buffer *output)
{
    AUTO_WAIT_SUMS struct wait_sums sums;
    struct writer writer = {&sums, whole, .output = output};

    wait_sums_init(&sums, profile, stream);
    write_columns(&sums, output);
    writer.least = least_time_shown(profile, whole - sums.idle_value);
    profile_for_each(&sums.rows, row) {
        if (row->group != row[-1].group && sums.groups.items[row->group].value >= writer.least)
            write_group(&writer, row);
    }
    write_small_groups(&writer);
    if (sums.idle_value > 0)
        write_idlers(&writer);
    if (sums.has_tasks)
        buffer_append_text(output, "# asyncio tasks and goroutines wait without a thread. The type "
                                   "await shows their waits\n");

    vector_push(output, '\n');
    vector_deinit(&writer.line);
}

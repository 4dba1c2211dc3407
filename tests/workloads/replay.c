/*
 * replay DIRECTORY BEGIN SECONDS COUNT FILE...: fills a history with COUNT windows of SECONDS each
 * from the Unix time BEGIN, as a daemon would have, taking the stored windows FILE... in turn.
 */
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/history/encoding.h"
#include "lib/history/history.h"
#include "lib/profile/builder.h"

static struct profile *read_window(const char *path, uint64_t begin, uint64_t end)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct profile *window = profile_create();

    if (file_read(&bytes, ENCODING_SIZE_LIMIT, "%s", path) ||
        encoding_read(cursor_over(bytes.items, bytes.count), SECTION_PROFILE,
                      &(struct pprof_wanted){0}, window))
        exit(log_error(1, "cannot read %s", path));

    window->begin = begin;
    window->end = end;
    return profile_seal(window);
}

int main(int count, char **arguments)
{
    AUTO_HISTORY struct history *history = NULL;

    if (count < 6)
        return log_error(2, "too few arguments");

    struct history_settings settings = {arguments[1], SECOND * 86400 * 7, 1ULL << 30};
    uint64_t time = strtoull(arguments[2], NULL, 10) * SECOND;
    uint64_t length = strtoull(arguments[3], NULL, 10) * SECOND;
    uint64_t windows = strtoull(arguments[4], NULL, 10);
    if (history_create(&settings, 65534, 65534, &history) || history_open(history))
        return 1;

    for (uint64_t i = 0; i < windows; i++, time += length) {
        AUTO_PROFILE struct profile *window =
            read_window(arguments[5 + i % (uint64_t)(count - 5)], time, time + length);

        history_add(history, window);
        history_save(history);
        while (history_tidy(history, time + length))
            continue;
    }
    return 0;
}

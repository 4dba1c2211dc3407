#include "cmd/flamegraph/reading.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cmd/flamegraph/lines.h"
#include "cmd/flamegraph/unfold.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/format/common/limits.h"
#include "lib/format/input.h"
#include "lib/profile/derived/narrow.h"

static int read_bytes(const char *path, struct buffer *bytes)
{
    AUTO_CLOSE int file =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status))
        return -errno;
    if ((uint64_t)status.st_size > INPUT_SIZE_LIMIT)
        return -EFBIG;
    return file_read_all(file, INPUT_SIZE_LIMIT, bytes);
}

static void mention_faults(const char *path, const struct input *input)
{
    if (input->skipped_lines > 0)
        log_message("%s: skipped %zu line%s with no stack and count; the first is line %zu", path,
                    input->skipped_lines, input->skipped_lines == 1 ? "" : "s",
                    input->first_skipped_line);
    if (input->shortened_names > 0)
        log_message("%s: cut %zu name%s at " STRINGIFY(STRING_LIMIT) " bytes, which is the limit",
                    path, input->shortened_names, input->shortened_names == 1 ? "" : "s");
    if (input->is_folded && input->column)
        log_message("%s: folded text has only one column, so --column does not apply", path);
}

static struct profile *narrow(struct profile *profile, const struct settings *settings,
                              const char *path)
{
    const struct pattern *focus = &settings->focus;
    const struct pattern *ignore = &settings->ignore;

    if (!focus->is_set && !ignore->is_set)
        return profile_view(profile, settings->view);

    AUTO_PROFILE struct profile *kept =
        profile_focus(profile, focus->is_set ? &focus->compiled : NULL,
                      ignore->is_set ? &ignore->compiled : NULL);
    if (kept->totals.count == 1 && profile->totals.count > 1)
        log_message("%s: no stack is left after --focus and --ignore", path);
    return profile_view(kept, settings->view);
}

static void show_lines(struct source *source)
{
    if (lines_are_in(source->profile))
        source_replace(source, lines_add_to_names(source->profile));
    else
        log_message("%s: no source lines to show; they need a pprof file of a program that has "
                    "debug information",
                    source->path);
}

static int read_source(const char *path, const struct settings *settings, struct source *source)
{
    CLEANUP(input_deinit)
    struct input input = {settings->column, settings->unit, settings->action == ACTION_FUSE};
    struct buffer bytes = {0};
    int error = read_bytes(path, &bytes);
    AUTO_PROFILE struct profile *profile =
        error ? NULL : input_read(&input, cursor_over(bytes.items, bytes.count));

    vector_deinit(&bytes);
    if (strcmp(path, "-") == 0)
        path = "standard input";
    if (error)
        buffer_append_text(&input.problem, error == -EFBIG ? INPUT_TOO_LARGE : strerror(-error));
    if (!profile)
        return log_error(-EINVAL, "cannot read %s: %s", path, buffer_text(&input.problem));

    mention_faults(path, &input);
    *source = (struct source){path,
                              profile_retain(profile),
                              input.is_folded,
                              input.counts_losses,
                              input.unit_scale,
                              input.is_whole_run};
    range_list_join(&input.gaps);
    if (profile->begin)
        range_list_gaps(&input.gaps, (struct time_range){profile->begin, profile->end}, 1,
                        &source->covered);
    return 0;
}

int sources_read(struct source_list *sources, const struct settings *settings)
{
    for (size_t i = 0; i < settings->path_count; i++) {
        struct source source;

        int error = read_source(settings->paths[i], settings, &source);
        if (error)
            return error;
        vector_push(sources, source);
    }

    unfold_sources(sources);
    vector_for_each(sources, source) {
        source_replace(source, narrow(source->profile, settings, source->path));
        if (settings->shows_lines)
            show_lines(source);
    }
    return 0;
}

#include "lib/format/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* On a terminal, the top of a long table would scroll away. */
#define TERMINAL_LINE_LIMIT 33

bool output_is_standard(const struct output *output)
{
    return strcmp(output->path, "-") == 0;
}

bool output_may_block(const struct output *output)
{
    struct stat status;

    return output_is_standard(output) ||
           (stat(output->path, &status) == 0 && !S_ISREG(status.st_mode));
}

int output_choose_format(struct output *output, const char *standard_format)
{
    bool is_standard = output_is_standard(output);

    if (!output->format)
        output->format =
            is_standard ? format_by_name(standard_format) : format_by_path(output->path);
    if (!output->format)
        return log_error(-EINVAL,
                         "cannot tell the format from the name '%s'; end it in " FORMAT_EXTENSIONS
                         ", or give --format",
                         output->path);
    if (is_standard && output->format->is_binary && isatty(STDOUT_FILENO))
        return log_error(-EINVAL, "%s is binary and this is a terminal; give -o FILE",
                         output->format->name);
    return 0;
}

static int probe(const char *path)
{
    AUTO_CLOSE int created = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;

    if (created >= 0)
        return unlink(path) ? -errno : 0;
    if (errno != EEXIST)
        return -errno;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return -EISDIR;
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) && errno != ENOENT ? -errno : 0;
}

int output_check(const struct output *output)
{
    int error = output_is_standard(output) ? 0 : probe(output->path);

    if (error)
        log_message("cannot write %s: %s; choose another path with -o", output->path,
                    strerror(-error));
    return error;
}

/* Takes over a descriptor, or the failure to get one. */
static int write_and_close(int descriptor, const struct buffer *contents)
{
    if (descriptor < 0)
        return -errno;

    int error = file_write_all(descriptor, contents->items, contents->count);
    return close(descriptor) && !error ? -errno : error;
}

static void shorten_table(struct buffer *table)
{
    size_t lines = 0;
    size_t kept = table->count;

    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i] == '\n' && ++lines == TERMINAL_LINE_LIMIT)
            kept = i + 1;
    }

    table->count = kept;
    if (lines > TERMINAL_LINE_LIMIT)
        buffer_format(table, "... and %zu more; -o FILE.txt lists them all\n",
                      lines - TERMINAL_LINE_LIMIT);
}

static int rescue(const struct output *output, const struct buffer *contents, int cause)
{
    AUTO_FREE char *extension = format_usual_extension(output->format);
    AUTO_FREE char *path = memory_format(P_tmpdir "/smolder-XXXXXX%s", extension);

    if (write_and_close(mkstemps(path, (int)strlen(extension)), contents) == 0)
        return log_error(cause, "cannot write %s: %s; saved the profile as %s instead",
                         output->path, strerror(-cause), path);

    unlink(path);
    return log_error(cause, "cannot write %s: %s", output->path, strerror(-cause));
}

static int write_file(const struct output *output, const struct report *report)
{
    AUTO_BUFFER struct buffer contents = {0};
    output->format->write(report, &contents);

    if (output_is_standard(output)) {
        if (output->format == format_by_name("text") && isatty(STDOUT_FILENO))
            shorten_table(&contents);

        /* A reader such as head may stop when it has seen enough. */
        int error = file_write_all(STDOUT_FILENO, contents.items, contents.count);
        return error && error != -EPIPE ? rescue(output, &contents, error) : 0;
    }

    int error = write_and_close(open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                                &contents);
    if (error)
        return rescue(output, &contents, error);

    log_message("wrote %s", output->path);
    return 0;
}

/* "out.pb.gz" becomes "out.TYPE.pb.gz". */
static char *path_with_type(const struct output *output, const char *type)
{
    const char *path = output->path;
    const char *dot = strrchr(text_base_name(path), '.');
    size_t stem = dot ? (size_t)(dot - path) : strlen(path);

    if (text_ends_with(path, ".pb.gz"))
        stem = strlen(path) - strlen(".pb.gz");
    return memory_format("%.*s.%s%s", (int)stem, path, type, path + stem);
}

int output_write(const struct output *output, const struct report *report)
{
    const struct profile *profile = report->profile;
    struct report part = *report;
    int error = 0;

    if (report->stream || output->format->takes_several_streams)
        return write_file(output, report);

    for (part.stream = 1; part.stream < profile->streams.count; part.stream++) {
        const char *type = profile_string(profile, profile->streams.items[part.stream].type);
        AUTO_FREE char *path = path_with_type(output, type);
        bool keeps_path = profile->streams.count == 2 || output_may_block(output);

        if (write_file(keeps_path ? output : &(struct output){path, output->format}, &part))
            error = -EIO;
    }
    return error;
}

/* flamegraph: draws or converts profiles that have been saved. It needs no privilege. */
#include <fcntl.h>
#include <signal.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/format/output.h"
#include "lib/format/pprof_reader.h"
#include "lib/profile/builder.h"
#include "lib/profile/view.h"

struct settings {
    struct output output;
    enum frame_view view;
};

static const struct option_spec options[] = {
    {"output", 'o', "FILE", FORMAT_EXTENSIONS ", or -", options_set_text, "-",
     offsetof(struct settings, output.path)},
    {"format", 0, "FORMAT", FORMAT_NAMES ", whatever the extension", format_set_option, NULL,
     offsetof(struct settings, output.format)},
    {"frames", 0, "KIND", "all, or python for Python frames alone", profile_set_view_option, "all",
     offsetof(struct settings, view)},
};

static const struct command_spec command = {
    .name = "flamegraph",
    .usage = "FILE... [OPTION]...",
    .description =
        "Merges pprof profiles of time, and draws or converts the result. - is standard input.\n"
        "Standard output gets a page, or on a terminal the hot functions.",
    .examples = "  flamegraph cpu.pb.gz -o cpu.html\n"
                "  flamegraph monday.pb.gz tuesday.pb.gz --frames python -o both.folded\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
    .mixes_options = true,
};

static int add_file(struct profile *profile, const char *path)
{
    AUTO_CLOSE int file =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer bytes = {0};
    int error = file < 0 ? -errno : file_read_all(file, PPROF_SIZE_LIMIT, &bytes);
    const char *problem =
        error == -EFBIG ? "it is past 256 MiB, which is the limit" : strerror(-error);

    if (!error)
        problem = pprof_read(cursor_over(bytes.items, bytes.count), profile);
    if (!problem && profile->streams.count > 2)
        problem = "it is another type of profile than the files before it";
    return problem ? log_error(-EINVAL, "cannot read %s: %s", path, problem) : 0;
}

int main(int count, char **arguments)
{
    struct settings settings = {0};
    enum exit_status status;
    int first_file;

    log_set_program("flamegraph");
    file_fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    if (!options_parse(&command, count, arguments, &settings, &first_file, &status))
        return status;
    if (first_file == count)
        return log_error(EXIT_USAGE, "name a profile to read; see 'flamegraph --help'");
    if (output_choose_format(&settings.output, isatty(STDOUT_FILENO) ? "text" : "html"))
        return EXIT_USAGE;

    AUTO_PROFILE struct profile *profile = profile_create();
    for (int i = first_file; i < count; i++) {
        if (add_file(profile, arguments[i]))
            return EXIT_FAILED;
    }

    AUTO_PROFILE struct profile *shown = profile_view(profile_seal(profile), settings.view);
    return output_check(&settings.output) || output_write(&settings.output, &(struct report){shown})
               ? EXIT_FAILED
               : EXIT_DONE;
}

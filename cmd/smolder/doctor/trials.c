/* The checks that run smolder's own programs: a short recording, the configuration, and a push. */
#include <fcntl.h>
#include <jansson.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cmd/smolder/doctor/checks.h"
#include "cmd/smolder/session/installation.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define CONFIGURATION "etc/smolder/smolderd.json"
#define OUTPUT_LIMIT (1U << 20)

/* Gathers both of its output streams, and returns whether it succeeded. */
static bool run(const char *program, const char *const *arguments, struct buffer *output)
{
    AUTO_FREE char *path = installation_path(program);
    AUTO_CLOSE int file = memfd_create("output", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int status = -1;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, file, STDERR_FILENO);
    int error =
        file < 0 ? errno : posix_spawn(&pid, path, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);

    if (!error && waitpid(pid, &status, 0) < 0)
        error = errno;
    if (!error && lseek(file, 0, SEEK_SET) == 0)
        file_read_all(file, OUTPUT_LIMIT, output);

    if (error)
        buffer_format(output, "cannot run %s: %s", path, strerror(error));
    else if (WIFSIGNALED(status))
        buffer_format(output, "\n%s ended: %s", path, strsignal(WTERMSIG(status)));
    return status == 0;
}

/* Without the program's name. */
static const char *last_line(struct buffer *output)
{
    while (output->count > 0 && output->items[output->count - 1] == '\n')
        output->count--;

    const char *text = buffer_text(output);
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    bool has_name = text_starts_with(line, "smolder: ") || text_starts_with(line, "smolderd: ");
    return has_name ? strchr(line, ' ') + 1 : line;
}

void doctor_check_sampling(struct findings *findings)
{
    AUTO_FREE char *pid = memory_format("%d", getpid());
    const char *arguments[] = {"smolder", "record", "-t", "wall", "-d", "200ms", "-p", pid, NULL};
    AUTO_BUFFER struct buffer output = {0};

    /* Nothing but the push target is to be asked anything. */
    unsetenv("DEBUGINFOD_URLS");
    if (run("bin/smolder", arguments, &output))
        findings_add(findings, "sampling", VERDICT_OK, NULL, "a short recording worked");
    else
        findings_add(
            findings, "sampling", VERDICT_FAILED,
            "fix any failure above; for details, run 'SMOLDER_BPF_LOG=1 smolder record -- true'",
            "%s", last_line(&output));
}

static bool ask_daemon(const char *configuration, const char *question, struct buffer *output)
{
    const char *arguments[] = {"smolderd", "--config", configuration, question, NULL};

    return run("bin/smolderd", arguments, output);
}

static bool has_push_target(const char *configuration)
{
    AUTO_BUFFER struct buffer output = {0};

    ask_daemon(configuration, "--print-config", &output);
    const char *begin = strchr(buffer_text(&output), '{');
    json_auto_t *settings = begin ? json_loads(begin, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    return !settings || json_is_string(json_object_get(settings, "push-url"));
}

static void check_push(struct findings *findings, const char *configuration)
{
    AUTO_BUFFER struct buffer output = {0};

    if (!has_push_target(configuration))
        findings_add(findings, "push", VERDICT_ABSENT, NULL, "the configuration has no push-url");
    else if (ask_daemon(configuration, "--check-push", &output))
        findings_add(findings, "push", VERDICT_OK, NULL, "%s", last_line(&output));
    else
        findings_add(findings, "push", VERDICT_FAILED,
                     "check that the server is up, and that push-url, the credentials, the CA and "
                     "the proxy are right",
                     "%s", last_line(&output));
}

void doctor_check_daemon(struct findings *findings, const char *configuration)
{
    AUTO_FREE char *beside = installation_path(CONFIGURATION);
    const char *installed = access(beside, F_OK) == 0 ? beside : "/" CONFIGURATION;
    const char *path = configuration ? configuration : installed;
    AUTO_BUFFER struct buffer output = {0};

    if (!configuration && access(path, F_OK) && errno == ENOENT) {
        findings_add(findings, "configuration", VERDICT_ABSENT, NULL,
                     "there is no %s, so pushing was not tested", path);
    } else if (ask_daemon(path, "--check-config", &output)) {
        findings_add(findings, "configuration", VERDICT_OK, NULL, "%s", path);
        check_push(findings, path);
    } else {
        findings_add(findings, "configuration", VERDICT_FAILED,
                     "correct the file; 'smolderd --help' lists its keys", "%s",
                     last_line(&output));
    }
}

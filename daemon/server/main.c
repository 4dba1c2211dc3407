/* smolderd: starts a collector, gives up root, and serves what the collector sends. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/server/config/presets.h"
#include "daemon/server/serving.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/config/json.h"
#include "lib/ipc/privilege.h"

#define DEFAULT_DEBUGINFOD_CACHE "/var/cache/smolder/debuginfod"

/* A window's work fits below this, so that it reuses memory. A large request's is given back. */
#define LARGE_ALLOCATION (4 << 20)

/* With a heap for each thread, each would keep the memory of its largest request. */
static void tune_allocator(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_ALLOCATION);
}

static int choose_account(const char *name, struct account *account)
{
    if (name && account_by_name(name, account))
        return log_error(-ENOENT, "--user: there is no user '%s'; create it, or give another user",
                         name);
    if (name && account->user == 0)
        return log_error(-EINVAL,
                         "--user: smolderd does not answer requests as root; give another user");

    if (!name && account_by_name("smolder", account) && account_by_name("nobody", account))
        *account = ACCOUNT_NOBODY;
    return 0;
}

/* Someone who is not root, but has the capabilities, stays who they are unless they say. */
static int give_up_privilege(const char *name, struct account account)
{
    bool changes_user = geteuid() == 0 || (name && account.user != geteuid());
    int error = changes_user ? privilege_become(account, true) : 0;

    if (!error)
        error = privilege_keep_only(NULL, 0);
    if (error)
        log_message("cannot switch to user %u: %s; start smolderd as root", account.user,
                    strerror(-error));
    return error;
}

/* While we still can. A directory that is already there keeps its owner. */
static void provide_debuginfod_cache(const struct capture_settings *settings,
                                     struct account account)
{
    const char *path =
        settings->debuginfod_cache ? settings->debuginfod_cache : DEFAULT_DEBUGINFOD_CACHE;

    if (settings->debuginfod_urls.count == 0 || geteuid() != 0 || access(path, F_OK) == 0)
        return;

    AUTO_CLOSE int directory = file_make_directory(path);
    if (directory >= 0 && fchown(directory, account.user, account.group))
        rmdir(path);
}

static void block_signals(sigset_t *signals)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGHUP);
    sigprocmask(SIG_BLOCK, signals, NULL);
}

static int run(struct serving_parts *parts, struct account account)
{
    struct server_settings *settings = parts->settings;
    AUTO_HISTORY struct history *history = NULL;
    struct account caller;

    parts->starter = account_of_sudo_caller(&caller) ? caller.user : getuid();
    block_signals(&parts->signals);
    int error = history_create(&settings->history, account.user, account.group, &history);
    AUTO_CLOSE int listener =
        error ? error : listener_open(&settings->address, settings->socket_mode, account.group);
    error = listener < 0 ? listener : capture_create(&settings->capture, &parts->capture);
    if (error)
        return error;

    provide_debuginfod_cache(&settings->capture, account);
    error = give_up_privilege(settings->user, account);
    if (!error)
        error = history_open(parts->history = history);
    if (!error)
        error = capture_use_debuginfod(parts->capture, DEFAULT_DEBUGINFOD_CACHE);
    if (!error)
        error = serving_run(parts, TAKE_DESCRIPTOR(listener));

    capture_destroy(parts->capture);
    return error;
}

/* Returns whether one of the flags that print something was given. */
static bool print(const struct server_settings *settings)
{
    AUTO_BUFFER struct buffer text = {0};

    if (settings->lists_presets)
        presets_list(&text);
    else if (settings->prints_schema)
        configuration_write_schema(settings->configuration.command, &text);
    else if (settings->prints_config)
        configuration_write(&settings->configuration, &text);
    fputs(buffer_text(&text), stdout);
    return text.count > 0;
}

/* A request with no series stores nothing. */
static enum exit_status check_push(const struct server_settings *settings,
                                   struct exporter *exporter)
{
    atomic_ullong deadline = FOREVER;
    struct push_answer answer = exporter->type->send(exporter, &(struct buffer){0}, &deadline);

    /* Some versions object to that, but only once they have let us in. */
    if (answer.outcome == PUSH_FAILED)
        return log_error(EXIT_FAILED, "cannot push to %s: %s", settings->push.url, answer.message);

    /* A password with a slash in it passes for a port and a path. */
    AUTO_FREE char *url = memory_copy_string(settings->push.url);
    text_hide_credentials_of_url(url);
    printf("%s answers pushes (%s)\n", url, answer.message);
    return EXIT_DONE;
}

int main(int count, char **arguments)
{
    AUTO_CONFIGURATION struct configuration flags = {0};
    AUTO_SERVER_SETTINGS struct server_settings settings = {0};
    AUTO_NAMED_FILES struct named_files files = {0};
    struct account account;
    enum exit_status status;

    log_set_program("smolderd");
    file_fill_standard_descriptors();
    tune_allocator();
    if (!server_settings_read_flags(&flags, count, arguments, &status))
        return status;
    if (server_settings_load(&settings, &flags))
        return EXIT_USAGE;
    if (print(&settings))
        return EXIT_DONE;

    /* Secrets are read while we may still be root. */
    if (choose_account(settings.user, &account) || named_files_load(&files, &settings, &settings))
        return EXIT_FAILED;
    if (settings.checks_push)
        return check_push(&settings, files.target->exporter);
    if (settings.checks_config)
        return puts("the configuration is valid") < 0 ? EXIT_FAILED : EXIT_DONE;
    return run(&(struct serving_parts){&flags, &settings, &files}, account) ? EXIT_FAILED
                                                                            : EXIT_DONE;
}

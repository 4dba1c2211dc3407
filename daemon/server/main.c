/* smolderd: starts a collector, gives up root, and serves what the collector sends. */
#include <signal.h>

#include "daemon/server/http.h"
#include "daemon/server/settings.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/ipc/privilege.h"

#define STOP_PATIENCE (5 * SECOND)
#define DEFAULT_DEBUGINFOD_CACHE "/var/cache/smolder/debuginfod"

static int choose_account(const char *name, struct account *account)
{
    if (name && account_by_name(name, account))
        return log_error(-ENOENT, "--user: there is no user '%s'; create it, or name another",
                         name);
    if (name && account->user == 0)
        return log_error(-EINVAL,
                         "--user: smolderd does not answer requests as root; name another");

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
        log_message("cannot become user %u: %s; start it as root", account.user, strerror(-error));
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

static void *receive(void *feed)
{
    intptr_t result = feed_run(feed);

    kill(getpid(), SIGTERM);
    return result ? feed : NULL;
}

/* Returns whether the feed ended because it was asked to. */
static bool run_until_stopped(struct feed *feed, const sigset_t *signals)
{
    pthread_t receiver;
    siginfo_t signal;
    void *failure = NULL;

    if (pthread_create(&receiver, NULL, receive, feed))
        abort();
    while (sigwaitinfo(signals, &signal) < 0)
        continue;

    struct timespec deadline = clock_to_timespec(clock_now() + STOP_PATIENCE);
    capture_stop(feed->capture, clock_now());
    if (pthread_clockjoin_np(receiver, &failure, CLOCK_MONOTONIC, &deadline)) {
        log_message("the collector did not finish in time; leaving without its last profile");
        _exit(EXIT_FAILED);
    }
    return !failure && signal.si_pid != getpid();
}

static int serve(const struct server_settings *settings, int listener, struct capture *capture,
                 struct history *history, const sigset_t *signals)
{
    bool is_tcp = settings->address.any.sa_family != AF_UNIX;
    struct http_server server = {0};
    struct feed feed;

    feed_init(&feed, capture, &settings->capture, history);
    int error = http_start(&server, listener, is_tcp, &feed);
    if (error) {
        feed_deinit(&feed);
        return error;
    }

    AUTO_FREE char *address = listener_describe(&settings->address);
    const char *directory = settings->history.directory;
    log_message("sampling %u CPUs at %u Hz; history in %s; listening on %s%s", feed.collector.cpus,
                settings->capture.rate, directory ? directory : "memory, as there is no --data-dir",
                is_tcp ? "http://" : "", address);

    if (!run_until_stopped(&feed, signals))
        error = log_error(-EPIPE, "the collector has ended, and without root smolderd cannot "
                                  "replace it; start smolderd again");
    http_stop(&server);
    feed_deinit(&feed);
    return error;
}

static int run(struct server_settings *settings)
{
    struct account account;
    AUTO_HISTORY struct history *history = NULL;
    struct capture *capture;
    sigset_t signals;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    int error = choose_account(settings->user, &account);
    if (!error)
        error = history_create(&settings->history, account.user, account.group, &history);

    AUTO_CLOSE int listener = error ? error : listener_open(&settings->address);
    error = listener < 0 ? listener : capture_create(&settings->capture, &capture);
    if (error)
        return error;

    provide_debuginfod_cache(&settings->capture, account);
    error = give_up_privilege(settings->user, account);
    if (!error)
        error = history_open(history);
    if (!error)
        error = capture_use_debuginfod(capture, DEFAULT_DEBUGINFOD_CACHE);
    if (!error)
        error = serve(settings, TAKE_DESCRIPTOR(listener), capture, history, &signals);
    capture_destroy(capture);
    return error;
}

int main(int count, char **arguments)
{
    struct server_settings settings = {0};
    enum exit_status status;

    log_set_program("smolderd");
    file_fill_standard_descriptors();
    if (server_settings_parse(&settings, count, arguments, &status))
        status = run(&settings) ? EXIT_FAILED : EXIT_DONE;

    capture_settings_deinit(&settings.capture);
    return status;
}

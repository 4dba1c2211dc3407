#include "daemon/server/serving.h"

#include <inttypes.h>

#include "daemon/server/api/routes.h"
#include "daemon/server/http/http.h"
#include "daemon/server/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* For a last profile that is slow. A collector that does not run at all is given up on sooner. */
#define STOP_PATIENCE (20 * SECOND)
#define STUCK_CHECK_INTERVAL (100 * MILLISECOND)

struct serving {
    const struct serving_parts *parts;
    struct feed feed;
    struct api api;
    struct http_server server;
    int feed_error;
    uint64_t next_load_check;
    uint64_t next_ping;
};

/* A file that moves to a safer address may drop its guards, but we are still at the old one. */
static bool would_expose(const struct serving *serving, const struct server_settings *settings)
{
    const struct access *access = &serving->server.access;
    const char *address = configuration_get(&serving->parts->settings->configuration, "listen");
    bool drops_guard = (access->token && !settings->access.token_file) ||
                       (access->certificate.count > 0 && !settings->access.certificate_file);

    return drops_guard &&
           strcmp(address, configuration_get(&settings->configuration, "listen")) != 0 &&
           log_error(true, "only a restart can change listen, so a reload that changes it cannot "
                           "remove the token or TLS");
}

/* Everything is read and checked before anything changes. */
static void reload(struct serving *serving)
{
    const struct server_settings *running = serving->parts->settings;
    AUTO_SERVER_SETTINGS struct server_settings settings = {0};
    AUTO_NAMED_FILES struct named_files files = {0};
    AUTO_BUFFER struct buffer fixed = {0};

    if (server_settings_load(&settings, serving->parts->flags) ||
        would_expose(serving, &settings) || named_files_load(&files, &settings, running) ||
        http_serve(&serving->server, &files.access)) {
        log_message("the reload has failed, so the old settings stay in effect");
        return;
    }

    feed_reconfigure(&serving->feed, &settings.capture);
    history_set_limits(serving->parts->history, &settings.history);
    pusher_aim(serving->feed.pusher, TAKE(files.target));

    configuration_list_fixed_changes(&running->configuration, &settings.configuration, &fixed);
    log_message("reloaded%s%s", fixed.count > 0 ? "; only a restart can change " : "",
                buffer_text(&fixed));
}

static void announce_reload(void)
{
    AUTO_FREE char *state =
        memory_format("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / 1000);

    supervisor_tell(state);
}

/* Does what is due, and returns when it is next to be called. */
static uint64_t keep_watch(struct serving *serving, uint64_t now)
{
    uint64_t ping_interval = supervisor_ping_interval();

    if (now >= serving->next_load_check)
        serving->next_load_check = now + feed_check_load(&serving->feed);
    if (now >= serving->next_ping) {
        if (ping_interval && feed_report(&serving->feed).is_sampling)
            supervisor_tell("WATCHDOG=1");
        serving->next_ping = ping_interval ? now + ping_interval : FOREVER;
    }
    return MINIMUM(serving->next_load_check, serving->next_ping);
}

/* Returns whether the signal to stop came from outside. */
static bool wait_for_stop(struct serving *serving)
{
    siginfo_t signal;

    for (;;) {
        uint64_t now = clock_now();
        struct timespec pause = clock_to_timespec(keep_watch(serving, now) - now);
        int number = sigtimedwait(&serving->parts->signals, &signal, &pause);

        if (number == SIGHUP) {
            announce_reload();
            reload(serving);
            supervisor_tell("READY=1");
        } else if (number > 0) {
            return signal.si_pid != getpid();
        }
    }
}

static void *receive(void *context)
{
    struct serving *serving = context;

    serving->feed_error = feed_run(&serving->feed);
    kill(getpid(), SIGTERM);
    return NULL;
}

/* Returns whether the receiver has ended. */
static bool wait_for_last_profile(struct capture *capture, pthread_t receiver)
{
    uint64_t deadline = clock_now() + STOP_PATIENCE;

    capture_finish(capture);
    do {
        struct timespec check = clock_to_timespec(clock_now() + STUCK_CHECK_INTERVAL);

        if (pthread_clockjoin_np(receiver, NULL, CLOCK_MONOTONIC, &check) == 0)
            return true;
    } while (clock_now() < deadline && !capture_is_stuck(capture));
    return false;
}

/* Logs why, unless the feed ended because it was asked to. */
static int run_until_stopped(struct serving *serving)
{
    pthread_t receiver;

    if (pthread_create(&receiver, NULL, receive, serving))
        abort();
    supervisor_tell("READY=1");
    bool was_asked = wait_for_stop(serving);
    supervisor_tell("STOPPING=1");
    api_stop(&serving->api);

    if (!wait_for_last_profile(serving->feed.capture, receiver)) {
        log_message("the collector did not finish in time; exiting without its last profile");
        pthread_detach(receiver);
        capture_kill(serving->feed.capture);
        feed_abandon(&serving->feed);
        _exit(EXIT_FAILED);
    }

    if (serving->feed_error == -EBADMSG)
        return log_error(-EBADMSG, "cannot read the collector's profile, perhaps because too many "
                                   "files are open; check 'ulimit -n', and start smolderd again");
    if (serving->feed_error || !was_asked)
        return log_error(-EPIPE, "the collector has ended, and without root smolderd cannot "
                                 "replace it; start smolderd again");
    return 0;
}

static void announce_start(const struct serving *serving)
{
    const struct server_settings *settings = serving->parts->settings;
    const char *directory = settings->history.directory;
    const char *scheme = settings->access.certificate_file ? "https://" : "http://";
    AUTO_FREE char *address = listener_describe(&settings->address);

    if (settings->push.url)
        log_message("pushing to %s", settings->push.url);
    if (listener_is_public(&settings->address) && settings->access.token_file &&
        !settings->access.certificate_file)
        log_message("without --tls-cert, the token and the profiles cross the network unencrypted");
    log_message("sampling %u CPUs at %u Hz; history in %s; listening on %s%s",
                serving->feed.collector.cpus, settings->capture.rate,
                directory ? directory : "memory, as there is no --data-dir",
                settings->address.any.sa_family == AF_UNIX ? "" : scheme, address);
}

int serving_run(const struct serving_parts *parts, int listener)
{
    struct serving serving = {parts};

    feed_init(&serving.feed, parts->capture, &parts->settings->capture, parts->history);
    pusher_aim(serving.feed.pusher, TAKE(parts->files->target));
    api_init(&serving.api, &serving.feed);
    http_init(&serving.server, listener, (struct http_handler){routes_answer, &serving.api},
              parts->starter);

    int error = http_serve(&serving.server, &parts->files->access);
    if (!error) {
        announce_start(&serving);
        error = run_until_stopped(&serving);
    }

    http_stop(&serving.server);
    api_deinit(&serving.api);
    feed_deinit(&serving.feed);
    return error;
}

#include "daemon/server/config/settings.h"

#include "daemon/server/config/presets.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/config/json.h"
#include "lib/push/pyroscope/series_plan.h"

#define MEMBER(name) offsetof(struct server_settings, name)

#define DEFAULT_TYPES \
    PROFILE_TYPE_CPU "," PROFILE_TYPE_OFFCPU "," PROFILE_TYPE_GPU "," PROFILE_TYPE_ALLOC \
                     "," PROFILE_TYPE_HEAP

/* A scraper is waiting, and the next second can have the lines that this one lacks. */
#define DEBUG_PATIENCE (400 * MILLISECOND)

static const char *set_window(void *window, const char *value)
{
    if (units_parse_duration(value, SECOND, 60 * SECOND, window))
        return "a duration from 1s to 60s";
    return NULL;
}

static const char *set_retention(void *retention, const char *value)
{
    if (units_parse_duration(value, SECOND, 36500ULL * 86400 * SECOND, retention))
        return "a duration from 1s to 36500d";
    return NULL;
}

static const char *set_size_limit(void *size, const char *value)
{
    return units_parse_size(value, 16 << 10, INT64_MAX, size) ? "a size of 16K or more" : NULL;
}

static const struct option_spec options[] = {
    {"config", 0, "FILE", "read options from this JSON file; flags override it", options_set_text,
     NULL, MEMBER(file), OPTION_IS_COMMAND},
    {"preset", 0, "NAME", "start from a set of options: light, latency or gpu-training",
     presets_check_option, NULL, 0, OPTION_RELOADS},
    {"user", 0, "NAME", "the user to run as after giving up root (default smolder, or nobody)",
     options_set_text, NULL, MEMBER(user)},

    {"hz", 0, "RATE", "samples per second on each CPU", capture_set_rate_option, "49",
     MEMBER(capture.rate), OPTION_IS_NUMBER | OPTION_RELOADS},
    {"type", 0, "LIST", "types to record, with commas between them", capture_set_types_option,
     DEFAULT_TYPES, MEMBER(capture.types), OPTION_REPEATS},
    {"event", 0, "SPEC", "also sample this perf event, such as cycles; may be repeated",
     event_set_sample_option, NULL, MEMBER(capture.events), OPTION_REPEATS},
    {"count", 0, "SPEC",
     "count a perf event, or compute derived:NAME=FORMULA, for /metrics;\nmay be repeated",
     event_set_count_option, NULL, MEMBER(capture.events), OPTION_REPEATS},
    {"pid", 0, "LIST", "profile only these processes and their children", capture_set_pids_option,
     NULL, MEMBER(capture.pids), OPTION_REPEATS},
    {"cgroup", 0, "PATH", "profile only this cgroup and the cgroups below it", options_set_text,
     NULL, MEMBER(capture.cgroup)},
    {"cpus", 0, "LIST", "profile only on these CPUs, such as 0,10,60-65", capture_set_cpus_option,
     NULL, MEMBER(capture.cpus), OPTION_REPEATS},
    CAPTURE_NAMING_OPTIONS(MEMBER(capture)),

    {"window", 0, "DURATION", "how much time each stored or pushed profile covers", set_window,
     "10s", MEMBER(capture.window)},
    {"data-dir", 0, "DIRECTORY", "keep history in this directory (default in memory, up to 32 MiB)",
     options_set_text, NULL, MEMBER(history.directory)},
    {"retention", 0, "DURATION", "how long to keep history", set_retention, "7d",
     MEMBER(history.retention), OPTION_RELOADS},
    {"max-disk", 0, "SIZE", "the most disk space that history may use", set_size_limit, "1GiB",
     MEMBER(history.size_limit), OPTION_RELOADS},

    {"push-url", 0, "URL", "push profiles to the Pyroscope server at this base URL",
     push_set_url_option, NULL, MEMBER(push.url), OPTION_RELOADS | OPTION_IS_PRIVATE},
    {"push-tenant", 0, "ID", "the Pyroscope tenant to push as", push_set_word_option, NULL,
     MEMBER(push.tenant), OPTION_RELOADS},
    {"push-user", 0, "NAME", "the user name for pushing with basic authentication",
     push_set_word_option, NULL, MEMBER(push.user), OPTION_RELOADS},
    {"push-password-file", 0, "FILE", "read the password for --push-user from this file",
     options_set_text, NULL, MEMBER(push.password_file), OPTION_RELOADS},
    {"push-token-file", 0, "FILE", "read a bearer token for pushing from this file",
     options_set_text, NULL, MEMBER(push.token_file), OPTION_RELOADS},
    {"push-ca-file", 0, "FILE", "when pushing, trust these CA certificates instead of the system's",
     options_set_text, NULL, MEMBER(push.ca_file), OPTION_RELOADS},
    {"push-proxy", 0, "URL", "push through this proxy (default $https_proxy or $http_proxy)",
     push_set_proxy_option, NULL, MEMBER(push.proxy), OPTION_RELOADS | OPTION_IS_PRIVATE},

    {"listen", 0, "ADDRESS", "serve HTTP on HOST:PORT or unix:PATH", listener_set_address_option,
     "127.0.0.1:4510", MEMBER(address)},
    {"socket-mode", 0, "MODE", "the permissions of the Unix socket, in octal",
     listener_set_mode_option, "660", MEMBER(socket_mode)},
    {"token-file", 0, "FILE", "require HTTP clients to send the token in this file",
     options_set_text, NULL, MEMBER(access.token_file), OPTION_RELOADS},
    {"no-auth", 0, NULL, "show all profiles to anyone who can connect, even from other hosts",
     options_set_flag, NULL, MEMBER(access.is_open), OPTION_RELOADS},
    {"allow-host", 0, "NAME", "without a token, also accept this Host header; may be repeated",
     access_set_host_option, NULL, MEMBER(access), OPTION_REPEATS | OPTION_RELOADS},
    {"tls-cert", 0, "FILE", "serve HTTPS with this PEM certificate chain", options_set_text, NULL,
     MEMBER(access.certificate_file), OPTION_RELOADS},
    {"tls-key", 0, "FILE", "the PEM private key for --tls-cert", options_set_text, NULL,
     MEMBER(access.key_file), OPTION_RELOADS},

    {"check-config", 0, NULL, "check the options and the files that they name, and exit",
     options_set_flag, NULL, MEMBER(checks_config), OPTION_IS_COMMAND},
    {"check-push", 0, NULL, "send one empty push, report the result, and exit", options_set_flag,
     NULL, MEMBER(checks_push), OPTION_IS_COMMAND},
    {"print-config", 0, NULL, "print the options in effect as JSON, and exit", options_set_flag,
     NULL, MEMBER(prints_config), OPTION_IS_COMMAND},
    {"print-schema", 0, NULL, "print the JSON Schema of the configuration file, and exit",
     options_set_flag, NULL, MEMBER(prints_schema), OPTION_IS_COMMAND},
    {"list-presets", 0, NULL, "list the presets, and exit", options_set_flag, NULL,
     MEMBER(lists_presets), OPTION_IS_COMMAND},
};

static const struct command_spec command = {
    .name = "smolderd",
    .usage = "[OPTION]...",
    .description =
        "Continuously profiles every process that it can see, and serves the profiles over HTTP.\n"
        "Start it as root. The server gives up root before it answers any request.\n"
        "\n" CAPTURE_TYPES_HELP,
    .examples = "  sudo smolderd --data-dir /var/lib/smolder\n"
                "  sudo smolderd --config smolderd.json --push-url http://pyroscope:4040\n"
                "  curl -o cpu.pb.gz 'localhost:4510/profile?seconds=5' && go tool pprof -top "
                "cpu.pb.gz\n"
                "  curl 'localhost:4510/profile?comm=nginx&format=text'    # the last minute\n"
                "  curl 'localhost:4510/profile?from=now-1h&to=now-30m&format=text'\n"
                "  xdg-open http://localhost:4510/\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

bool server_settings_read_flags(struct configuration *flags, int count, char **arguments,
                                enum exit_status *status)
{
    int rest;

    configuration_init(flags, &command);
    if (!configuration_read_arguments(flags, count, arguments, &rest, status))
        return false;

    *status = EXIT_USAGE;
    return rest == count ||
           log_error(false, "unexpected argument '%s'; see 'smolderd --help'", arguments[rest]);
}

static int gather_layers(struct configuration *all, const struct configuration *flags)
{
    AUTO_CONFIGURATION struct configuration file;
    AUTO_CONFIGURATION struct configuration preset;
    const char *path = configuration_get(flags, "config");

    configuration_init(all, &command);
    configuration_init(&file, &command);
    configuration_init(&preset, &command);

    int error = path ? configuration_read_file(&file, path) : 0;
    configuration_fill(all, flags);
    configuration_fill(all, &file);

    const char *name = configuration_get(all, "preset");
    if (!error && name && presets_find(name))
        error = configuration_read_text(&preset, presets_find(name), "the preset");
    configuration_fill(all, &preset);
    return error;
}

static const char *find_push_conflict(const struct server_settings *settings)
{
    const struct push_settings *push = &settings->push;

    if (!push->url && (push->tenant || push->user || push->password_file || push->token_file ||
                       push->ca_file || push->proxy || settings->checks_push))
        return "there is nowhere to push to; give --push-url";
    if (!push->user != !push->password_file)
        return "--push-user and --push-password-file must be given together";
    if (push->user && push->token_file)
        return "give --push-user or --push-token-file, not both";
    if (push->url && settings->capture.labels.count + settings->capture.variable_labels.count >
                         SERIES_USER_LABEL_LIMIT)
        return "Pyroscope accepts at most " STRINGIFY(
            SERIES_USER_LABEL_LIMIT) " labels from --label and --env-label together";
    return NULL;
}

static const char *find_conflict(const struct server_settings *settings)
{
    const struct access_settings *access = &settings->access;

    if (settings->capture.pids.count > 0 && settings->capture.cgroup)
        return "give --pid or --cgroup, not both";
    if (!access->certificate_file != !access->key_file)
        return "--tls-cert and --tls-key must be given together";
    if (access->token_file && access->is_open)
        return "give --token-file or --no-auth, not both";
    if (listener_is_public(&settings->address) && !access->token_file && !access->is_open)
        return "--listen: profiles reveal what every user runs, so an address other than loopback "
               "needs --token-file, or --no-auth if the network is trusted";
    return find_push_conflict(settings);
}

int server_settings_load(struct server_settings *settings, const struct configuration *flags)
{
    struct capture_settings *capture = &settings->capture;

    if (gather_layers(&settings->configuration, flags) ||
        !configuration_apply(&settings->configuration, settings))
        return -EINVAL;

    const char *conflict = find_conflict(settings);
    if (conflict)
        return log_error(-EINVAL, "%s%s%s", settings->file ? settings->file : "",
                         settings->file ? ": " : "", conflict);

    /* It needs no BPF program, and is all that shows a leak in a service that has no shim. */
    profile_types_add(&capture->types, PROFILE_TYPE_RSS);

    /* With CPU time alone, nothing at all runs when a task is switched. */
    capture->takes_counts = capture->events.count > 0 ||
                            capture_settings_provides(capture, PROFILE_TYPE_OFFCPU) ||
                            capture_settings_provides(capture, PROFILE_TYPE_WAKEUP);
    capture->lets_slices_grow = true;
    capture->bounds_inspectors = true;
    capture->debug_patience = DEBUG_PATIENCE;
    return capture_settings_finish(capture);
}

void server_settings_deinit(struct server_settings *settings)
{
    capture_settings_deinit(&settings->capture);
    configuration_deinit(&settings->configuration);
}

#include "cmd/smolder/record/record.h"

#include <inttypes.h>

#include "cmd/smolder/record/settings.h"
#include "cmd/smolder/session/gpu_target.h"
#include "cmd/smolder/session/heap_target.h"
#include "lib/base/clock.h"
#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/memory.h"
#include "lib/profile/overrun.h"
#include "lib/profile/summary.h"

#define LISTED_RUNTIME_LIMIT 8U

struct record {
    struct record_settings settings;
    struct profile *profile;
    struct profile_summary progress;
    struct gpu_statuses gpu_processes;
    uint64_t heap_buffers;
    struct interpreter_list interpreters;
};

static size_t count_memory_types(const struct profile_types *types)
{
    size_t count = 0;

    for (size_t i = 0; i < types->count; i++)
        count += strcmp(profile_type_unit(types->names[i]), PROFILE_UNIT_BYTES) == 0;
    return count;
}

static int prepare(void *context)
{
    const struct record_settings *settings = &((struct record *)context)->settings;
    const struct capture_settings *capture = &settings->sampling.session.capture;

    vector_for_each(&settings->outputs, output) {
        if (output_check(output))
            return -EIO;
    }

    /* Each probe is one of the types. */
    if (capture->types.count == capture->probes.count)
        log_message("recording at every probe hit; Ctrl-C stops early");
    else if (capture->types.count == count_memory_types(&capture->types))
        log_message("recording memory; Ctrl-C stops early");
    else
        log_message("recording at %u Hz; Ctrl-C stops early", capture->rate);
    return 0;
}

/* Memory has no samples to count, so its streams show how much they have so far. */
static void show_progress(const struct record *record)
{
    const struct profile *profile = record->profile;
    const struct profile_types *types = &record->settings.sampling.session.capture.types;
    AUTO_BUFFER struct buffer memory = {0};
    AUTO_BUFFER struct buffer samples = {0};

    for (size_t i = 0; i < types->count; i++) {
        uint32_t stream = profile_find_stream(profile, types->names[i]);
        struct profile_summary summary = {0};
        if (!profile_stream_is_memory(profile, stream))
            continue;

        profile_summarize(profile, stream, &summary);
        if (summary.value > 0)
            buffer_format(&memory, ", %s %s", types->names[i],
                          units_format_size((double)summary.value).text);
    }

    if (count_memory_types(types) < types->count)
        buffer_format(&samples, ", %" PRIu64 " samples", record->progress.samples);
    log_status("%" PRIu64 " s%s%s ", (uint64_t)((profile->end - profile->begin) / SECOND),
               buffer_text(&samples), buffer_text(&memory));
}

static void receive(void *context, const struct capture_slice *slice)
{
    struct record *record = context;

    profile_merge(record->profile, slice->profile, NULL);
    profile_summarize(slice->profile, 0, &record->progress);
    gpu_target_note(&record->gpu_processes, &slice->status);
    record->heap_buffers = slice->status.heap_buffers;
    record->interpreters.count = 0;
    vector_append(&record->interpreters, slice->interpreters->items, slice->interpreters->count);
    show_progress(record);
}

static void explain_emptiness(const char *type, enum recording_end end)
{
    if (strcmp(type, PROFILE_TYPE_CPU) != 0)
        return;
    if (end == RECORDING_TARGET_ENDED)
        log_message("the target ended before any sample was taken; raise the rate with -F or, if "
                    "it continues in the background, use -p or --image");
    else
        log_message("the target was not on a CPU at any sample; record for longer, raise the rate "
                    "with -F, or see what it waits for with -t wall");
}

static void summarize(const struct profile *profile, uint32_t stream, enum recording_end end)
{
    const char *type = profile_string(profile, profile->streams.items[stream].type);
    struct profile_summary summary = {0};
    AUTO_BUFFER struct buffer description = {0};

    if (profile->streams.count > 2 || strcmp(type, PROFILE_TYPE_CPU) != 0)
        buffer_format(&description, " of %s", type);
    buffer_append_text(&description, ": ");

    profile_summarize(profile, stream, &summary);
    naming_summarize(profile, stream, &summary.naming);
    profile_summary_describe(&summary, &description);
    log_message("recorded %s%s", units_format_duration(profile->end - profile->begin).text,
                buffer_text(&description));
    if (summary.samples == 0 && profile->streams.count == 2)
        explain_emptiness(type, end);
}

static void list_runtimes(const struct interpreter_list *interpreters)
{
    for (size_t i = 0; i < MINIMUM(interpreters->count, LISTED_RUNTIME_LIMIT); i++) {
        const struct interpreter_status *status = &interpreters->items[i];

        log_message("found %s %s in %s: %s", interpreter_terms(status)->language, status->version,
                    status->path, status->is_walked ? "supported" : "not supported");
    }
    if (interpreters->count > LISTED_RUNTIME_LIMIT)
        log_message("found %zu more runtimes", interpreters->count - LISTED_RUNTIME_LIMIT);
}

static bool write_outputs(const struct record_settings *settings, const struct report *report,
                          bool may_block)
{
    bool has_written_all = true;

    vector_for_each(&settings->outputs, output) {
        if (output_may_block(output) == may_block)
            has_written_all &= output_write(output, report) == 0;
    }
    return has_written_all;
}

/* Once the files are safe, a signal may end us like any program. */
static bool finish(void *context, struct recording *recording)
{
    struct record *record = context;
    const struct sampling_settings *sampling = &record->settings.sampling;
    AUTO_PROFILE struct profile *selected =
        profile_select(record->profile, &sampling->session.capture.types);

    profile_release(TAKE(record->profile));
    list_runtimes(&record->interpreters);
    for (uint32_t stream = 1; stream < selected->streams.count; stream++)
        summarize(selected, stream, recording->end);
    profile_for_each(&selected->overruns, overrun)
        overrun_log(profile_string(selected, overrun->tenant),
                    profile_string(selected, overrun->resource), overrun->cut);
    if (gpu_target_is_wanted(&sampling->session.capture))
        gpu_target_report(&record->gpu_processes);
    if (heap_target_is_wanted(&sampling->session.capture))
        heap_target_report(selected, record->heap_buffers, sampling->session.command);

    AUTO_PROFILE struct profile *shown = profile_view(selected, sampling->view);
    struct report report = {
        .profile = shown,
        .shows_kernel_threads = sampling->shows_kernel_threads,
        .is_whole_run = sampling->session.command && recording->end == RECORDING_TARGET_ENDED,
    };
    bool has_written_files = write_outputs(&record->settings, &report, false);

    recording_unblock_signals(recording);
    return write_outputs(&record->settings, &report, true) && has_written_files;
}

int record_main(int count, char **arguments)
{
    struct record record = {.profile = profile_create()};
    struct session_client client = {&record, prepare, receive, finish};
    enum exit_status refusal;
    int status = record_settings_parse(&record.settings, count, arguments, &refusal)
                     ? session_run(&record.settings.sampling.session, &client)
                     : (int)refusal;

    profile_release(record.profile);
    vector_deinit(&record.gpu_processes);
    vector_deinit(&record.interpreters);
    record_settings_deinit(&record.settings);
    return status;
}

/*
 * The checks of one process. It is recorded briefly with the type wall, so that an idle process has
 * stacks too, and so that the findings are those that a real recording would act on.
 */
#include <inttypes.h>

#include "cmd/smolder/doctor/checks.h"
#include "cmd/smolder/doctor/patient.h"
#include "cmd/smolder/session/session.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/summary.h"

#define DURATION (500 * MILLISECOND)
#define RATE 99
#define DEBUG_PATIENCE SECOND

#define GET_DEBUG_FILE "install its debug package, or record with --debuginfod-url"
#define WRITE_PERF_MAP "have its JIT write a perf map"
#define OWN_PERF_MAP \
    "if the process wrote that perf map, chown it to the process's user; otherwise remove it and " \
    "restart the process"

struct examination {
    struct findings *findings;
    struct patient patient;
    struct profile *profile;
    struct interpreter_list interpreters;

    /* The runtime whose generated code smolder names by itself, or NULL. */
    const struct runtime_terms *read_jit;
    /* How to get a perf map from one that it cannot read, or NULL. */
    const char *fallback;
    /* The runtimes that it has whose frames smolder does not read. */
    bool has_other[OTHER_RUNTIME_COUNT];
};

static bool maps_file(const struct patient *patient, const char *path)
{
    vector_for_each(&patient->files, file) {
        if (strncmp(file->path, path, sizeof((struct interpreter_status){0}.path) - 1) == 0)
            return true;
    }
    return patient->has_more_files;
}

static bool has_frames_of(const struct profile *profile, const struct runtime_terms *runtime)
{
    profile_for_each(&profile->frames, frame) {
        if (profile_frame_runtime(profile, frame) == runtime)
            return true;
    }
    return false;
}

/* `remedy` has smolder read the runtime itself. A perf map may be a second way to get names. */
static void report_unread_runtime(struct examination *examination,
                                  const struct runtime_terms *runtime, const char *what,
                                  const char *remedy)
{
    bool has_perf_map = runtime->fallback && examination->patient.perf_map == PERF_MAP_USABLE;
    AUTO_FREE char *remedies = runtime->fallback && !has_perf_map
                                   ? memory_format("%s; or %s", remedy, runtime->fallback)
                                   : memory_copy_string(remedy);

    examination->fallback = examination->fallback ?: runtime->fallback;
    findings_add(examination->findings, "runtime", VERDICT_LIMITED, remedies, "%s, so %s", what,
                 has_perf_map ? "its functions are named from its perf map"
                              : "only its native frames are named");
}

static void check_found_runtime(struct examination *examination,
                                const struct interpreter_status *status)
{
    const struct runtime_terms *runtime = interpreter_terms(status);
    const uint64_t *incidents = examination->profile->incidents;
    bool has_frames = has_frames_of(examination->profile, runtime);
    bool is_supported = status->is_walked && (has_frames || !incidents[runtime->unknown_version]);
    AUTO_FREE char *what =
        memory_format("%s %s in %s is %s", runtime->language, status->version, status->path,
                      is_supported ? "supported" : "not supported");

    if (!is_supported) {
        report_unread_runtime(examination, runtime, what, "run a version that smolder supports");
        return;
    }
    if (runtime->is_stepped)
        examination->read_jit = runtime;
    if (!has_frames && incidents[runtime->unreadable]) {
        findings_add(examination->findings, "runtime", VERDICT_LIMITED,
                     "try again; if it persists, the process may be swapped out, or the runtime "
                     "may be an unusual build",
                     "%s, but its frames could not be read", what);
        return;
    }

    bool is_refined = runtime->refinement &&
                      patient_has_argument(&examination->patient, runtime->refining_argument);
    findings_add(examination->findings, "runtime", VERDICT_OK,
                 is_refined ? NULL : runtime->refinement, "%s, and %s", what,
                 has_frames ? "its frames were read" : "no sample was in its code");
}

/* A file that has a runtime's name, though no inspector found that runtime. */
static void check_missed_runtime(struct examination *examination,
                                 const struct runtime_terms *runtime)
{
    const char *path = NULL;

    vector_for_each(&examination->patient.files, file) {
        if (runtime_terms_by_file(text_base_name(file->path)) == runtime)
            path = file->path;
    }
    if (!path)
        return;

    AUTO_FREE char *what =
        memory_format("%s looks like %s, but was not recognised", path, runtime->language);
    report_unread_runtime(examination, runtime, what, "if it is still starting, try again");
}

static const char *find_other_runtime(const struct patient *patient,
                                      const struct other_runtime *other)
{
    vector_for_each(&patient->files, file) {
        if (file->linked_runtime == other ||
            other_runtime_by_file(text_base_name(file->path)) == other)
            return file->path;
    }
    return NULL;
}

/* A map that belongs to another user may be the process's own, from before it changed user. */
static const char *remedy_for_perf_map(const struct patient *patient, const char *flag)
{
    return patient->perf_map == PERF_MAP_OF_OTHER_USER ? OWN_PERF_MAP : flag;
}

static void check_other_runtime(struct examination *examination, const struct other_runtime *other)
{
    const struct patient *patient = &examination->patient;
    const char *path = find_other_runtime(patient, other);
    bool has_map = other->map_flag && patient->perf_map == PERF_MAP_USABLE;
    AUTO_BUFFER struct buffer remedy = {0};

    if (!path)
        return;
    examination->has_other[other - other_runtimes] = true;
    examination->fallback = examination->fallback ?: other->map_flag;

    if (other->map_flag && !has_map)
        buffer_append_text(&remedy, remedy_for_perf_map(patient, other->map_flag));
    if (other->tool && !has_map)
        buffer_append_text(&remedy, other->map_flag ? "; or, " : "no flag names its code; ");
    if (other->tool)
        buffer_format(&remedy, "to see the program's functions, use %s", other->tool);
    /* Nothing in a file says whether it was compiled with the flag. */
    if (other->symbol_flag)
        buffer_format(&remedy, "if the program's functions appear as offsets, %s",
                      other->symbol_flag);

    findings_add(examination->findings, "runtime", remedy.count > 0 ? VERDICT_LIMITED : VERDICT_OK,
                 remedy.count > 0 ? buffer_text(&remedy) : NULL, "%s in %s: %s", other->language,
                 path, has_map ? other->shown_with_map : other->shown);
}

static void check_runtimes(struct examination *examination)
{
    size_t count_before = examination->findings->count;
    bool is_found[RUNTIME_TERMS_COUNT] = {0};

    /* The list also has the runtimes of children that started meanwhile. */
    vector_for_each(&examination->interpreters, status) {
        if (maps_file(&examination->patient, status->path)) {
            is_found[interpreter_terms(status) - runtime_terms] = true;
            check_found_runtime(examination, status);
        }
    }
    for (size_t i = 0; i < RUNTIME_TERMS_COUNT; i++) {
        if (!is_found[i])
            check_missed_runtime(examination, &runtime_terms[i]);
    }
    for (size_t i = 0; i < OTHER_RUNTIME_COUNT; i++)
        check_other_runtime(examination, &other_runtimes[i]);

    if (examination->findings->count == count_before)
        findings_add(examination->findings, "runtime", VERDICT_ABSENT, NULL,
                     "no interpreter or virtual machine was found");
}

static void check_generated_code(const struct examination *examination)
{
    static const char *const faults[] = {
        [PERF_MAP_ABSENT] = "does not exist",
        [PERF_MAP_OF_OTHER_USER] = "belongs to another user",
        [PERF_MAP_OLDER_THAN_PROCESS] = "is older than the process",
    };
    const struct patient *patient = &examination->patient;
    struct findings *findings = examination->findings;
    AUTO_FREE char *size = memory_format("%" PRIu64 " KiB", patient->generated_size >> 10);

    if (patient->generated_size == 0)
        findings_add(findings, "generated code", VERDICT_ABSENT, NULL, "none");
    else if (examination->read_jit)
        findings_add(findings, "generated code", VERDICT_OK, NULL,
                     "%s is mapped; %s code needs no perf map", size,
                     examination->read_jit->language);
    else if (patient->perf_map == PERF_MAP_USABLE)
        findings_add(findings, "generated code", VERDICT_OK, NULL,
                     "%s is mapped, with names from /tmp/perf-%u.map", size, patient->own_pid);
    else
        findings_add(findings, "generated code", VERDICT_LIMITED,
                     remedy_for_perf_map(patient, examination->fallback ?: WRITE_PERF_MAP),
                     "%s is mapped, with no names: /tmp/perf-%u.map %s", size, patient->own_pid,
                     faults[patient->perf_map]);
}

static bool has_frames_in(const struct profile *profile, const char *path)
{
    profile_for_each(&profile->frames, frame) {
        if (strcmp(profile_string(profile, profile->modules.items[frame->module].path), path) == 0)
            return true;
    }
    return false;
}

/* Returns NULL unless a runtime's code ran from the file. It may stay mapped despite the remedy. */
static const char *remedy_for_code_file(const struct examination *examination, const char *path)
{
    for (size_t i = 0; i < OTHER_RUNTIME_COUNT; i++) {
        if (examination->has_other[i] &&
            other_runtime_has_code_in(&other_runtimes[i], text_base_name(path)))
            return has_frames_in(examination->profile, path) ? other_runtimes[i].code_files_remedy
                                                             : NULL;
    }
    return NULL;
}

static void check_file(const struct examination *examination, const struct appraised_file *file)
{
    struct findings *findings = examination->findings;
    const char *subject = file->is_program ? "program" : "library";
    const char *code_remedy = remedy_for_code_file(examination, file->path);
    AUTO_FREE char *source =
        file->debug_path ? memory_format(" from %s", file->debug_path) : memory_copy_string("");

    switch (file->grade) {
    case GRADE_DWARF:
        findings_add(findings, subject, VERDICT_OK, NULL, "%s has DWARF%s", file->path, source);
        break;
    case GRADE_LINES:
        findings_add(findings, subject, VERDICT_OK, NULL,
                     "%s has names and lines in its own tables", file->path);
        break;
    case GRADE_NAMES:
        findings_add(
            findings, subject, VERDICT_OK,
            "for lines and inlined functions, build it with -g or install its debug package",
            "%s has symbols%s, but no DWARF", file->path, source);
        break;
    case GRADE_STRIPPED:
        findings_add(findings, subject, VERDICT_LIMITED, GET_DEBUG_FILE,
                     "%s is stripped; %s %u%% of its code has no name", file->path,
                     file->named_percent ? "about" : "over",
                     100 - MAXIMUM(file->named_percent, 1U));
        break;
    case GRADE_NOT_ELF:
        findings_add(findings, subject, code_remedy ? VERDICT_LIMITED : VERDICT_ABSENT, code_remedy,
                     "%s is not an ELF file, so its code has no names", file->path);
        break;
    case GRADE_UNREAD:
        findings_add(findings, subject, VERDICT_LIMITED,
                     "check that its mount responds, and that root may open it",
                     "%s could not be read%s%s", file->path, file->descriptor < 0 ? ": " : "",
                     file->descriptor < 0 ? strerror(-file->descriptor) : "");
        break;
    }
}

/* Libraries are listed from the best to the worst, so that those with one remedy are together. */
static void check_files(const struct examination *examination)
{
    const struct patient *patient = &examination->patient;

    vector_for_each(&patient->files, file) {
        if (file->is_program)
            check_file(examination, file);
    }
    for (int grade = GRADE_DWARF; grade >= GRADE_UNREAD; grade--) {
        vector_for_each(&patient->files, file) {
            if ((int)file->grade == grade && !file->is_program)
                check_file(examination, file);
        }
    }
    if (patient->has_more_files)
        findings_add(examination->findings, "library", VERDICT_ABSENT, NULL,
                     "only the first %d files were checked", PATIENT_FILE_LIMIT);
}

static void check_samples(struct findings *findings, const struct profile *profile)
{
    struct naming_summary naming = {0};
    AUTO_BUFFER struct buffer gap = {0};

    naming_summarize(profile, 0, &naming);
    naming_describe_largest_gap(&naming, &gap);
    if (naming.samples == 0)
        findings_add(findings, "samples", VERDICT_ABSENT, NULL, "a short recording had no stacks");
    else
        findings_add(findings, "samples", gap.count > 0 ? VERDICT_LIMITED : VERDICT_OK,
                     gap.count > 0 ? buffer_text(&gap) : NULL,
                     "%" PRIu64 " of %" PRIu64 " in a short recording were named", naming.named,
                     naming.samples);
}

static int prepare(void *context)
{
    (void)context;
    return 0;
}

static void receive(void *context, const struct capture_slice *slice)
{
    struct examination *examination = context;
    struct profile_filter filter = {0};

    vector_push(&filter.pids, examination->patient.pid);
    profile_merge(examination->profile, slice->profile, &filter);
    profile_filter_deinit(&filter);

    examination->interpreters.count = 0;
    vector_append(&examination->interpreters, slice->interpreters->items,
                  slice->interpreters->count);
}

static bool finish(void *context, struct recording *recording)
{
    struct examination *examination = context;
    const struct patient *patient = &examination->patient;

    recording_unblock_signals(recording);
    if (recording->end == RECORDING_TARGET_ENDED)
        return log_error(false, "process %u exited while it was being checked", patient->pid);
    if (recording->end != RECORDING_TIME_UP)
        return false;

    findings_add(examination->findings, "process", VERDICT_OK, NULL, "%u (%s)%s", patient->pid,
                 patient->name,
                 patient->has_own_root ? "; paths are in its own root directory" : "");
    check_runtimes(examination);
    check_generated_code(examination);
    check_files(examination);
    check_samples(examination->findings, examination->profile);
    return true;
}

bool doctor_check_process(struct findings *findings, uint32_t pid)
{
    struct examination examination = {findings, .profile = profile_create()};
    struct session_client client = {&examination, prepare, receive, finish};
    struct session_settings settings = {
        .capture = {.rate = RATE,
                    .debug_patience = DEBUG_PATIENCE,
                    .appraised_files = &examination.patient.files},
        .duration = DURATION,
    };

    vector_push(&settings.capture.pids, pid);
    profile_types_add(&settings.capture.types, PROFILE_TYPE_WALL);
    bool is_checked = patient_init(&examination.patient, pid) == 0 &&
                      session_run(&settings, &client) == EXIT_DONE;

    capture_settings_deinit(&settings.capture);
    patient_deinit(&examination.patient);
    profile_release(examination.profile);
    vector_deinit(&examination.interpreters);
    return is_checked;
}

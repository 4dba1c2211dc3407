#include "lib/profile/naming.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/profile/runtimes.h"

#define SYSTEM_FILES "@(lib@(c|m|pthread|stdc++|gcc_s).so*|ld-*.so*|?vdso?)"

#define INTERPRETER_ONLY(language, tool) \
    "is in " language " code, where only the interpreter's own functions are shown: to see the " \
    "program's functions, use " tool

enum {
    CAUSE_NONE,
    CAUSE_NO_SYMBOLS,
    CAUSE_UNREAD_FILE,
    CAUSE_UNREAD_FUNCTION,
    CAUSE_KERNEL,
    CAUSE_ANONYMOUS,
    CAUSE_MISSED,
    CAUSE_FIRST_RUNTIME
};

static const struct cause {
    const char *text;
    /* For a runtime, an extended fnmatch pattern for its program and its library. */
    const char *files;
    /* Otherwise only its generated code hides the program's functions. */
    bool is_interpreter;
} causes[] = {
    [CAUSE_NO_SYMBOLS] = {"lacks symbols: install its debug package, or give --debuginfod-url"},
    [CAUSE_UNREAD_FILE] = {"could not be read: check that it is still there, that its mount "
                           "responds, and that root may open it"},
    [CAUSE_UNREAD_FUNCTION] = {"is in interpreted functions whose names were not read: check the "
                               "incidents, and whether a tenant went over its share"},
    [CAUSE_KERNEL] = {"is in kernel code with no name: set kernel.kptr_restrict to 1 or less"},
    [CAUSE_ANONYMOUS] = {"is in generated code: have its JIT write a perf map"},
    [CAUSE_MISSED] = {"is CPU time just after waits, which the timer missed: also record the type "
                      "wall, to get its stacks"},
    {"is in Java code: start the JVM with -XX:+PreserveFramePointer, and run "
     "jcmd PID Compiler.perfmap",
     "@(java|libjvm.so)"},
    {"is in JavaScript: start node with --perf-basic-prof --interpreted-frames-native-stack",
     "@(node?(js)|libnode.so*)"},
    {INTERPRETER_ONLY("Ruby", "rbspy"), "@(ruby*([0-9.])|libruby*)", true},
    {INTERPRETER_ONLY("PHP", "phpspy"), "@(php?(-fpm|-cgi)*([0-9.])|libphp*)", true},
    {INTERPRETER_ONLY("Perl", "Devel::NYTProf"), "@(perl*([0-9.])|libperl.so*)", true},
    {INTERPRETER_ONLY("Lua", "luajit -jp"), "@(luajit*|libluajit*)", true},
};

struct module_traits {
    uint32_t runtime;
    /* Part of a runtime whose own frames we show. */
    bool is_walked;
    bool is_system;
};

/* What is known of a stack. Modules are 0 where nothing lacks a name. */
struct verdict {
    /* What hides the program's functions, and the last runtime that the stack passed through. */
    uint8_t hidden_by;
    uint8_t runtime;
    bool is_under_managed;
    bool ends_in_unnamed_kernel;
    uint32_t innermost_module;
    uint32_t own_module;
};

static uint32_t runtime_of(const char *path)
{
    for (uint32_t cause = CAUSE_FIRST_RUNTIME; cause < ARRAY_SIZE(causes); cause++) {
        if (fnmatch(causes[cause].files, text_base_name(path), FNM_EXTMATCH) == 0)
            return cause;
    }
    return CAUSE_NONE;
}

static const char *file_of(const struct profile *profile, uint32_t module)
{
    return text_base_name(profile_string(profile, profile->modules.items[module].path));
}

static struct module_traits *describe_modules(const struct profile *profile)
{
    struct module_traits *traits = NEW_ARRAY(struct module_traits, profile->modules.count);

    for (uint32_t i = 1; i < profile->modules.count; i++) {
        const char *file = file_of(profile, i);

        traits[i] = (struct module_traits){runtime_of(file), runtime_terms_by_file(file) != NULL,
                                           fnmatch(SYSTEM_FILES, file, FNM_EXTMATCH) == 0};
    }
    return traits;
}

static bool lacks_name(const struct profile *profile, const struct profile_frame *frame)
{
    const char *name = profile_frame_name(profile, frame);
    const char *file = file_of(profile, frame->module);

    if (frame->kind == FRAME_MANAGED)
        return text_starts_with(name, NAME_UNKNOWN_FUNCTION_PREFIX);
    return strcmp(name, NAME_ANONYMOUS_CODE) == 0 || strcmp(name, NAME_UNKNOWN_KERNEL) == 0 ||
           (frame->module && text_starts_with(name, file) &&
            text_starts_with(name + strlen(file), "+0x"));
}

static struct verdict add_frame(struct verdict verdict, const struct profile_frame *frame,
                                struct module_traits module, bool is_unnamed)
{
    verdict.ends_in_unnamed_kernel = frame->kind == FRAME_KERNEL && is_unnamed;

    if (frame->kind == FRAME_JIT && is_unnamed) {
        verdict.hidden_by = CAUSE_ANONYMOUS;
    } else if (frame->kind == FRAME_JIT || frame->kind == FRAME_MANAGED ||
               frame->kind == FRAME_GPU) {
        verdict = (struct verdict){.runtime = verdict.runtime,
                                   .is_under_managed = frame->kind == FRAME_MANAGED};
        if (verdict.is_under_managed && is_unnamed)
            verdict.hidden_by = CAUSE_UNREAD_FUNCTION;
    } else if (frame->kind == FRAME_NATIVE) {
        /* A runtime's own frames say what a stripped interpreter is doing. */
        bool is_gap = is_unnamed && !(module.is_walked && verdict.is_under_managed);

        verdict.innermost_module = is_gap ? frame->module : 0;
        if (!module.is_system)
            verdict.own_module = verdict.innermost_module;
        if (module.runtime)
            verdict.runtime = (uint8_t)module.runtime;
        if (causes[module.runtime].is_interpreter)
            verdict.hidden_by = (uint8_t)module.runtime;
    }
    return verdict;
}

static struct verdict *judge_stacks(const struct profile *profile)
{
    AUTO_FREE struct module_traits *modules = describe_modules(profile);
    AUTO_FREE bool *is_unnamed = NEW_ARRAY(bool, profile->frames.count);
    struct verdict *verdicts = NEW_ARRAY(struct verdict, profile->stacks.count);

    for (size_t i = 1; i < profile->frames.count; i++)
        is_unnamed[i] = lacks_name(profile, &profile->frames.items[i]);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        const struct profile_frame *frame = &profile->frames.items[stack.frame];

        verdicts[i] = add_frame(verdicts[stack.parent], frame, modules[frame->module],
                                is_unnamed[stack.frame]);
        if (!stack.parent && strcmp(profile_frame_name(profile, frame), NAME_RESUMING) == 0)
            verdicts[i].hidden_by = CAUSE_MISSED;
    }
    return verdicts;
}

/* The incident does not say which file, but one that was read nearly always has a build id. */
static bool was_not_read(const struct profile *profile, const struct profile_total *total,
                         uint32_t module)
{
    return !profile->modules.items[module].build_id &&
           (total->loss == LOSS_FILE_UNAVAILABLE || profile->incidents[LOSS_FILE_UNNAMED] > 0);
}

static struct naming_gap find_gap(const struct profile *profile, const struct profile_total *total,
                                  struct verdict verdict)
{
    struct naming_gap gap = {total->count, verdict.hidden_by};
    uint32_t module = verdict.own_module ?: verdict.innermost_module;

    if (gap.cause == CAUSE_ANONYMOUS) {
        /* A stack that ends in generated code may never reach its runtime's file. */
        const struct profile_label *exe = profile_find_label(profile, total->labels, "exe");

        gap.cause = verdict.runtime ?: exe ? runtime_of(profile_string(profile, exe->text)) : 0;
        gap.cause = gap.cause ?: CAUSE_ANONYMOUS;
    } else if (!gap.cause && module) {
        gap.cause = was_not_read(profile, total, module) ? CAUSE_UNREAD_FILE : CAUSE_NO_SYMBOLS;
        snprintf(gap.file, sizeof(gap.file), "%s", file_of(profile, module));
    } else if (!gap.cause && verdict.ends_in_unnamed_kernel) {
        gap.cause = CAUSE_KERNEL;
    }
    return gap;
}

static void add_gap(struct naming_summary *summary, const struct naming_gap *gap)
{
    struct naming_gap *smallest = summary->gaps;

    for (struct naming_gap *kept = summary->gaps; kept < summary->gaps + NAMING_GAP_LIMIT; kept++) {
        if (kept->cause == gap->cause && strcmp(kept->file, gap->file) == 0) {
            kept->samples += gap->samples;
            return;
        }
        if (kept->samples < smallest->samples)
            smallest = kept;
    }
    *smallest = *gap;
}

void naming_summarize(const struct profile *profile, uint32_t stream,
                      struct naming_summary *summary)
{
    AUTO_FREE struct verdict *verdicts = judge_stacks(profile);

    profile_for_each(&profile->totals, total) {
        if ((stream && total->stream != stream) || !total->stack || total->count == 0 ||
            loss_drops_stack(total->loss))
            continue;

        struct naming_gap gap = find_gap(profile, total, verdicts[total->stack]);
        summary->samples += total->count;
        if (gap.cause)
            add_gap(summary, &gap);
        else
            summary->named += total->count;
    }
}

void naming_describe_largest_gap(const struct naming_summary *summary, struct buffer *text)
{
    struct naming_gap largest = {0};

    for (size_t i = 0; i < NAMING_GAP_LIMIT; i++) {
        if (summary->gaps[i].samples > largest.samples)
            largest = summary->gaps[i];
    }

    uint64_t percent =
        (uint64_t)(100.0 * (double)largest.samples / (double)(summary->samples ?: 1));
    if (percent == 0)
        return;

    text_make_printable(largest.file);
    buffer_format(text, "%" PRIu64 "%% ", percent);
    if (largest.cause == CAUSE_NO_SYMBOLS || largest.cause == CAUSE_UNREAD_FILE)
        buffer_format(text, "is in %s, which ", largest.file);
    buffer_append_text(text, causes[largest.cause].text);
}

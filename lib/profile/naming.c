#include "lib/profile/naming.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/profile/memory.h"
#include "lib/profile/runtimes.h"

#define SYSTEM_FILES "@(lib@(c|m|pthread|stdc++|gcc_s).so*|ld-*.so*|?vdso?)"

/* After the causes that have a fixed text, there is one for each row of a table. */
enum {
    CAUSE_NONE,
    CAUSE_NO_SYMBOLS,
    CAUSE_UNREAD_FILE,
    CAUSE_UNREAD_FUNCTION,
    CAUSE_KERNEL,
    CAUSE_ANONYMOUS,
    CAUSE_NOT_IN_PERF_MAP,
    CAUSE_MISSED,
    /* A runtime's generated code, in a version that smolder can read. */
    CAUSE_FIRST_RUNTIME,
    /* The same, in one that it cannot. */
    CAUSE_FIRST_VERSION = CAUSE_FIRST_RUNTIME + RUNTIME_TERMS_COUNT,
    /* For the other runtimes: generated code with no perf map, and then an interpreter's code. */
    CAUSE_FIRST_OTHER = CAUSE_FIRST_VERSION + RUNTIME_TERMS_COUNT,
    CAUSE_FIRST_INTERPRETER = CAUSE_FIRST_OTHER + OTHER_RUNTIME_COUNT,
    /* Code in a file that is not ELF. */
    CAUSE_FIRST_CODE_FILE = CAUSE_FIRST_INTERPRETER + OTHER_RUNTIME_COUNT,
    /* Code that its compiler gave no symbol. */
    CAUSE_FIRST_COMPILER = CAUSE_FIRST_CODE_FILE + OTHER_RUNTIME_COUNT,
};

static const char *const cause_texts[CAUSE_FIRST_RUNTIME] = {
    [CAUSE_NO_SYMBOLS] = "lacks symbols: install its debug package, or give --debuginfod-url",
    [CAUSE_UNREAD_FILE] = "could not be read: check that it is still there, that its mount "
                          "responds, and that root may open it",
    [CAUSE_UNREAD_FUNCTION] = "is in functions whose names were not read: if they are not a "
                              "process's first or last samples, check for a tenant over its share",
    [CAUSE_KERNEL] = "is in kernel code with no name: set kernel.kptr_restrict to 1 or less",
    [CAUSE_ANONYMOUS] = "is in generated code: have its JIT write a perf map",
    [CAUSE_NOT_IN_PERF_MAP] = "is in generated code that its perf map does not list: have its JIT "
                              "write the map again",
    [CAUSE_MISSED] = "is CPU time just after waits, which the timer missed: also record the type "
                     "wall, to get its stacks",
};

struct module_traits {
    uint32_t runtime;
    /* Part of a runtime whose own frames we show. */
    bool is_walked;
    bool is_system;
    /* The runtime whose program or library this is, and the one whose compiler built it. */
    const struct other_runtime *other;
    const struct other_runtime *compiler;
};

/* What is known of a stack. Modules are 0 where nothing lacks a name. */
struct verdict {
    /* What hides the program's functions, and the last runtime that the stack passed through. */
    uint8_t hidden_by;
    uint8_t runtime;
    bool is_under_managed;
    bool is_under_named_code;
    bool ends_in_unnamed_kernel;
    uint32_t innermost_module;
    uint32_t own_module;
};

static uint32_t cause_for(uint32_t first, const struct other_runtime *other)
{
    return first + (uint32_t)(other - other_runtimes);
}

/* The cause for generated code in a process that runs this file, or CAUSE_NONE. */
static uint32_t runtime_of(const struct profile *profile, const char *path)
{
    const struct runtime_terms *runtime = runtime_terms_by_file(text_base_name(path));
    const struct other_runtime *other = other_runtime_by_file(text_base_name(path));

    if (other && other->map_flag)
        return cause_for(CAUSE_FIRST_OTHER, other);
    if (other && other->tool)
        return cause_for(CAUSE_FIRST_INTERPRETER, other);
    if (!runtime || !runtime->is_stepped)
        return CAUSE_NONE;

    bool is_unknown = profile->incidents[runtime->unknown_version] > 0;
    return (is_unknown ? CAUSE_FIRST_VERSION : CAUSE_FIRST_RUNTIME) +
           (uint32_t)(runtime - runtime_terms);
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

        traits[i] = (struct module_traits){
            runtime_of(profile, file), runtime_terms_by_file(file) != NULL,
            fnmatch(SYSTEM_FILES, file, FNM_EXTMATCH) == 0, other_runtime_by_file(file)};
    }

    /* A compiled program's file may have any name, so only its functions identify its language. */
    profile_for_each(&profile->frames, frame) {
        struct module_traits *module = &traits[frame->module];

        if (frame->kind == FRAME_NATIVE && frame->module && !module->other && !module->compiler)
            module->compiler = other_runtime_by_function(profile_frame_name(profile, frame));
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

/* A JIT's named code may call its interpreter's helpers, which then hide nothing. */
static bool hides_program(const struct other_runtime *other, struct verdict verdict)
{
    return other && other->tool && !(other->map_flag && verdict.is_under_named_code);
}

static struct verdict add_frame(struct verdict verdict, const struct profile_frame *frame,
                                struct module_traits module, bool is_unnamed)
{
    verdict.ends_in_unnamed_kernel = frame->kind == FRAME_KERNEL && is_unnamed;

    if (frame->kind == FRAME_JIT && is_unnamed) {
        /* Generated code has a module only if its process has a perf map. */
        verdict.hidden_by = frame->module ? CAUSE_NOT_IN_PERF_MAP : CAUSE_ANONYMOUS;
    } else if (frame->kind == FRAME_JIT && verdict.is_under_managed) {
        /* A runtime's stub belongs to the function that called it. */
        verdict.innermost_module = verdict.own_module = 0;
        if (verdict.hidden_by != CAUSE_UNREAD_FUNCTION)
            verdict.hidden_by = CAUSE_NONE;
    } else if (frame->kind == FRAME_JIT || frame->kind == FRAME_MANAGED ||
               frame->kind == FRAME_GPU) {
        verdict = (struct verdict){.runtime = verdict.runtime,
                                   .is_under_managed = frame->kind == FRAME_MANAGED,
                                   .is_under_named_code = frame->kind == FRAME_JIT};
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
        /* Below generated code with no name, the remedy is still to name that code. */
        if (hides_program(module.other, verdict) && verdict.hidden_by != CAUSE_ANONYMOUS)
            verdict.hidden_by = (uint8_t)cause_for(CAUSE_FIRST_INTERPRETER, module.other);
    }
    return verdict;
}

static struct verdict *judge_stacks(const struct profile *profile,
                                    const struct module_traits *modules)
{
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

/* A stack that ends in generated code may never reach its runtime's file. */
static uint32_t find_runtime(const struct profile *profile, const struct profile_total *total,
                             struct verdict verdict)
{
    if (verdict.runtime)
        return verdict.runtime;

    const struct profile_label *exe = profile_find_label(profile, total->labels, "exe");
    return exe ? runtime_of(profile, profile_string(profile, exe->text)) : CAUSE_NONE;
}

/* The cause for a file that holds another runtime's code but is not ELF, or CAUSE_NONE. */
static uint32_t blame_code_file(const struct profile *profile, const struct profile_total *total,
                                struct verdict verdict, const char *file)
{
    for (const struct other_runtime *other = other_runtimes;
         other < other_runtimes + OTHER_RUNTIME_COUNT; other++) {
        if (other_runtime_has_code_in(other, file) &&
            find_runtime(profile, total, verdict) == cause_for(CAUSE_FIRST_OTHER, other))
            return cause_for(CAUSE_FIRST_CODE_FILE, other);
    }
    return CAUSE_NONE;
}

static struct naming_gap find_gap(const struct profile *profile, const struct profile_total *total,
                                  const struct module_traits *modules, struct verdict verdict)
{
    struct naming_gap gap = {.cause = verdict.hidden_by};
    uint32_t module = verdict.own_module ?: verdict.innermost_module;

    /* Below a runtime's own frames, generated code with no name is another JIT's. */
    if (gap.cause == CAUSE_ANONYMOUS && !verdict.is_under_managed) {
        gap.cause = find_runtime(profile, total, verdict) ?: CAUSE_ANONYMOUS;
    } else if (!gap.cause && module) {
        gap.cause = blame_code_file(profile, total, verdict, file_of(profile, module));
        if (gap.cause)
            return gap;

        gap.cause = was_not_read(profile, total, module) ? CAUSE_UNREAD_FILE : CAUSE_NO_SYMBOLS;
        if (modules[module].compiler)
            gap.cause = cause_for(CAUSE_FIRST_COMPILER, modules[module].compiler);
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
    AUTO_FREE struct module_traits *modules = describe_modules(profile);
    AUTO_FREE struct verdict *verdicts = judge_stacks(profile, modules);
    AUTO_PROFILE_WEIGHTS struct profile_weights weights = profile_weights_make(profile, stream);

    profile_for_each(&profile->totals, total) {
        uint64_t weight = profile_weights_get(&weights, total);
        if (weight == 0 || !total->stack || loss_drops_stack(total->loss))
            continue;

        struct naming_gap gap = find_gap(profile, total, modules, verdicts[total->stack]);
        gap.samples = weight;
        summary->samples += weight;
        if (gap.cause)
            add_gap(summary, &gap);
        else
            summary->named += weight;
    }
}

static void describe_other_cause(uint32_t cause, struct buffer *text)
{
    const struct other_runtime *other =
        &other_runtimes[(cause - CAUSE_FIRST_OTHER) % OTHER_RUNTIME_COUNT];

    if (cause >= CAUSE_FIRST_COMPILER) {
        buffer_format(text, "has %s functions with no symbols: %s", other->language,
                      other->symbol_flag);
    } else if (cause >= CAUSE_FIRST_CODE_FILE) {
        buffer_format(text, "is in %s code that has no names: %s", other->language,
                      other->code_files_remedy);
    } else if (cause >= CAUSE_FIRST_INTERPRETER) {
        buffer_format(text, "is in %s code, where %s: to see the program's functions, use %s",
                      other->language, other->shown, other->tool);
    } else {
        buffer_format(text, "is in %s code that has no names: %s", other->language,
                      other->map_flag);
        if (other->tool)
            buffer_format(text, "; or use %s", other->tool);
    }
}

static void describe_cause(uint32_t cause, struct buffer *text)
{
    if (cause >= CAUSE_FIRST_OTHER) {
        describe_other_cause(cause, text);
    } else if (cause >= CAUSE_FIRST_VERSION) {
        const struct runtime_terms *runtime = &runtime_terms[cause - CAUSE_FIRST_VERSION];

        buffer_format(text, "is in %s code, of a version that smolder cannot read: %s",
                      runtime->language, runtime->fallback ?: "have its JIT write a perf map");
    } else if (cause >= CAUSE_FIRST_RUNTIME) {
        buffer_format(text, "is in %s code whose frames were not read: check the incidents",
                      runtime_terms[cause - CAUSE_FIRST_RUNTIME].language);
    } else {
        buffer_append_text(text, cause_texts[cause]);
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
    if (largest.cause == CAUSE_NO_SYMBOLS || largest.cause == CAUSE_UNREAD_FILE ||
        largest.cause >= CAUSE_FIRST_COMPILER)
        buffer_format(text, "is in %s, which ", largest.file);
    describe_cause(largest.cause, text);
}

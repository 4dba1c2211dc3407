/* Recognises V8 by the constants that it exports for debuggers, and surveys a process that has it.
 */
#include <ctype.h>

#include "lib/object/symbols.h"
#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/builtins.h"
#include "lib/runtime/v8/process.h"
#include "lib/runtime/v8/step.h"
#include "lib/runtime/v8/versions.h"

static uint64_t find_export(const struct object *object, const char *name)
{
    struct symbol symbol = {0};

    symbols_find_by_name(object, &name, 1, &symbol);
    return symbol.address;
}

/* Any place in the file's code. */
static uint64_t find_code_offset(const struct object *object)
{
    vector_for_each(&object->segments, segment) {
        if (segment->is_executable)
            return segment->offset + segment->size / 2;
    }
    return 0;
}

static bool recognise(const struct unwind_source *source, struct runtime_facts *result)
{
    const struct object *object = source->object;
    struct v8_facts facts = {0};

    if (!find_export(object, "v8dbg_SmiTag"))
        return false;

    bool is_known = v8_find_layout(object, &facts, result->version);
    bool has_builtins = v8_find_builtins(object, &facts);
    const struct v8_builtins *builtins = &facts.layout.builtins;
    size_t length = strlen(result->version);

    /* A version of Node.js that we know is a bare number. */
    if (!(is_known && has_builtins) && isdigit(result->version[0]))
        snprintf(result->version + length, sizeof(result->version) - length, " (unusual build)");

    result->is_walkable = is_known && has_builtins;
    result->code_offset = builtins->size > 0 ? builtins->file_offset : find_code_offset(object);
    result->built_in_size = builtins->size;
    facts.node_version = find_export(object, "_ZN4node11per_process8metadataE");
    memcpy(result->detail, &facts, sizeof(facts));
    return true;
}

static void *create_notes(const struct runtime_facts *found, uint64_t bias)
{
    struct v8_process *process = NEW(struct v8_process);
    struct v8_facts *facts = &process->facts;
    uint64_t *addresses[] = {&facts->layout.builtins.code, &facts->layout.builtins.bounds,
                             &facts->node_version,         &facts->builtin_places,
                             &facts->builtin_names,        &facts->bytecode_sizes};

    memcpy(facts, found->detail, sizeof(*facts));
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        if (*addresses[i])
            *addresses[i] += facts->shift + bias;
    }
    return process;
}

static void destroy_notes(void *notes)
{
    struct v8_process *process = notes;

    v8_scripts_deinit(&process->scripts);
    free(process);
}

static size_t measure_notes(const void *notes)
{
    const struct v8_process *process = notes;

    return sizeof(*process) + process->scripts.size;
}

/* Node's is a C++ string, which in libstdc++ begins with a pointer. It is empty at first. */
static void improve_version(const struct v8_facts *facts, struct remote *remote, char *version)
{
    char text[RUNTIME_VERSION_SIZE];
    size_t length = strlen(version);

    remote_read_string(remote, text, sizeof(text), remote_word(remote, facts->node_version));
    if (strncmp(text, version, length) == 0 && text[length] == '.' &&
        text[strspn(text, "0123456789.")] == '\0')
        memcpy(version, text, strlen(text) + 1);
}

static enum survey_result survey(void *notes, struct remote *remote,
                                 struct runtime_stepper *stepper, char *version)
{
    const struct v8_facts *facts = &((const struct v8_process *)notes)->facts;
    const struct v8_builtins *builtins = &facts->layout.builtins;

    /* Each worker and each WebAssembly module has code in a place of its own. */
    stepper->generated = (struct stepper_range){0, UINT64_MAX};
    stepper->built_in =
        (struct stepper_range){builtins->file_offset, builtins->file_offset + builtins->size};
    memcpy(stepper->detail, &facts->layout, sizeof(facts->layout));
    improve_version(facts, remote, version);
    return SURVEY_DONE;
}

static enum unwind_status take_step(struct step *step)
{
    return v8_step(step);
}

static const struct stepper_reader stepper_reader = {
    .create_notes = create_notes,
    .destroy_notes = destroy_notes,
    .measure_notes = measure_notes,
    .survey = survey,
    .step = take_step,
    .describe = v8_describe,
    .find_replacement = v8_find_replacement,
};

const struct runtime_reader v8_reader = {
    .recognise = recognise,
    .hidden_names = (const char *const[]){NULL},
    .stepper = &stepper_reader,
};

#include "lib/runtime/v8/job.h"

#include "lib/runtime/v8/strings.h"

/* In characters. */
#define NAME_LIMIT 256
#define PATH_LIMIT 1024

uint32_t v8_job_find_line(struct v8_job *job, uint64_t script, int64_t offset)
{
    return v8_script_line(v8_scripts_find(&job->process->scripts, job->late.remote, script),
                          offset);
}

struct cursor v8_job_read_bytes(struct v8_job *job, uint64_t array, uint64_t offset,
                                struct buffer *bytes)
{
    uint64_t length = v8_field(&job->late.step, array, V8_ARRAY_LENGTH);

    if (v8_is_pointer(array) && (uint32_t)length == 0 && length >> V8_SMI_SHIFT <= V8_ARRAY_LIMIT)
        remote_append(job->late.remote, bytes, length >> V8_SMI_SHIFT,
                      array - V8_POINTER_TAG + offset);
    return cursor_over(bytes->items, bytes->count);
}

void v8_job_read_positions(struct v8_job *job, uint64_t table, struct v8_positions *positions)
{
    AUTO_BUFFER struct buffer bytes = {0};

    v8_decode_positions(v8_job_read_bytes(job, table, V8_ARRAY_DATA, &bytes),
                        job->process->facts.has_position_flags, positions);
}

/* While a debugger is attached, old versions put a DebugInfo between a function and its Script. */
static uint64_t find_script(struct v8_job *job)
{
    uint64_t script = v8_room_of(&job->late.step)->function.script;

    return v8_type_of(&job->late.step, script) == job->process->facts.script_type ? script : 0;
}

/* Appends the string in an object's field. */
static bool read_string(struct v8_job *job, uint64_t object, uint64_t offset, uint32_t limit,
                        struct buffer *text)
{
    struct v8_reference field = {object - V8_POINTER_TAG + offset};

    if (!remote_read(job->late.remote, &field.value, sizeof(field.value), field.address))
        return false;

    vector_push(&job->strings, field);
    return v8_string_append(job->late.remote, field.value, limit, text);
}

bool v8_job_strings_are_unmoved(struct v8_job *job)
{
    vector_for_each(&job->strings, field) {
        if (remote_word(job->late.remote, field->address) != field->value)
            return false;
    }
    return true;
}

/* A sourceURL comment in the script overrides its name. */
static bool read_script_name(struct v8_job *job, uint64_t script, struct buffer *file)
{
    if (!script)
        return true;
    return read_string(job, script, job->process->facts.script_url, PATH_LIMIT, file) &&
           (file->count > 0 || read_string(job, script, V8_SCRIPT_NAME, PATH_LIMIT, file));
}

/* Where it is defined tells it from the others, and is the same in every run. */
static void name_anonymous(struct runtime_inlined *source)
{
    const char *path = buffer_text(&source->file);
    const char *slash = strrchr(path, '/');

    buffer_append_text(&source->name, "(anonymous");
    if (path[0])
        buffer_format(&source->name, " %s", slash ? slash + 1 : path);
    if (path[0] && source->first_line)
        buffer_format(&source->name, ":%u", source->first_line);
    buffer_append_text(&source->name, ")");
}

bool v8_job_read_source(struct v8_job *job, struct runtime_inlined *source)
{
    struct step *step = &job->late.step;
    const struct v8_function *function = &v8_room_of(step)->function;
    uint64_t offset = function->scope_tail;
    uint64_t script = find_script(job);
    bool is_read = read_script_name(job, script, &source->file);

    /* A Script that has moved or gone must not be taken for none. No Script has a string's type. */
    uint16_t type = v8_type_of(step, function->script);
    is_read &= type >= V8_STRING_TYPE_LIMIT && type != UINT16_MAX;

    if (function->scope_flags & V8_SCOPE_HAS_NAME) {
        is_read &= read_string(job, function->scope, offset, NAME_LIMIT, &source->name);
        offset += 2 * ARCH_WORD;
    }
    if (function->scope_flags & V8_SCOPE_HAS_INFERRED_NAME) {
        if (source->name.count == 0)
            is_read &= read_string(job, function->scope, offset, NAME_LIMIT, &source->name);
        offset += ARCH_WORD;
    }
    if (v8_layout_of(step)->has_fixed_positions)
        offset = V8_SCOPE_POSITIONS;

    source->first_line =
        v8_job_find_line(job, script, v8_smi(v8_field(step, function->scope, offset)));
    if (source->name.count == 0)
        name_anonymous(source);

    vector_push(&job->scripts, script);
    return is_read;
}

void v8_job_read_bytecode_positions(struct v8_job *job, uint64_t bytecode,
                                    struct v8_positions *positions)
{
    struct step *step = &job->late.step;

    if (v8_type_of(step, bytecode) == v8_layout_of(step)->bytecode_type)
        v8_job_read_positions(job, v8_field(step, bytecode, job->process->facts.bytecode_positions),
                              positions);
}

bool v8_job_identify_literal(struct v8_job *job, int64_t index)
{
    struct step *step = &job->late.step;
    uint64_t literals = v8_optimized_element(step, job->process->facts.literals_index);

    v8_identify(step, index < 0
                          ? v8_optimized_shared(step)
                          : v8_element(step, literals, (uint64_t)index) & ~(uint64_t)V8_WEAK_TAG);
    return v8_room_of(step)->function.kind == V8_SCRIPT_FUNCTION;
}

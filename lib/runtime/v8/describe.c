/* Describes the function, regular expression or builtin that a stepped frame stands for. */
#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/builtins.h"
#include "lib/runtime/v8/objects.h"
#include "lib/runtime/v8/positions.h"
#include "lib/runtime/v8/process.h"
#include "lib/runtime/v8/strings.h"

/* In characters. */
#define NAME_LIMIT 256
#define PATH_LIMIT 1024
#define PATTERN_LIMIT 100
/* In bytes, of a table or of bytecode. */
#define ARRAY_LIMIT (1U << 20)

/* The collector may move something while it is being read. */
#define ATTEMPT_LIMIT 3

/* In DeoptimizationData, these follow the function. */
#define INLININGS_AFTER_SHARED 1
#define EXITS_AFTER_SHARED 2

/* V8's InliningPosition. */
struct inlining {
    uint64_t call;
    /* An index among the literals, or -1 for the function that was compiled. */
    int32_t function;
    uint32_t padding;
};

struct job {
    /* It has no stack. */
    struct late_step late;
    struct v8_process *process;
    struct runtime_function *result;
    /* The Script of the function, and then of each inlined one. */
    VECTOR(uint64_t) scripts;
};

static uint32_t find_line(struct job *job, uint64_t script, int64_t offset)
{
    return v8_script_line(v8_scripts_find(&job->process->scripts, job->late.remote, script),
                          offset);
}

/* Appends the contents of a ByteArray, or with another offset, of a BytecodeArray. */
static struct cursor read_bytes(struct job *job, uint64_t array, uint64_t offset,
                                struct buffer *bytes)
{
    uint64_t length = v8_field(&job->late.step, array, V8_ARRAY_LENGTH);

    if (v8_is_pointer(array) && (uint32_t)length == 0 && length >> V8_SMI_SHIFT <= ARRAY_LIMIT)
        remote_append(job->late.remote, bytes, length >> V8_SMI_SHIFT,
                      array - V8_POINTER_TAG + offset);
    return cursor_over(bytes->items, bytes->count);
}

static void read_positions(struct job *job, uint64_t table, struct v8_positions *positions)
{
    AUTO_BUFFER struct buffer bytes = {0};

    v8_decode_positions(read_bytes(job, table, V8_ARRAY_DATA, &bytes),
                        job->process->facts.has_position_flags, positions);
}

/* While a debugger is attached, old versions put a DebugInfo between a function and its Script. */
static uint64_t find_script(struct job *job)
{
    uint64_t script = v8_room_of(&job->late.step)->function.script;

    return v8_type_of(&job->late.step, script) == job->process->facts.script_type ? script : 0;
}

static bool read_script_name(struct job *job, uint64_t script, struct buffer *file)
{
    struct step *step = &job->late.step;
    uint64_t name = v8_field(step, script, job->process->facts.script_url);

    if (v8_string_length(job->late.remote, name) == 0)
        name = v8_field(step, script, V8_SCRIPT_NAME);
    return v8_string_append(job->late.remote, name, PATH_LIMIT, file);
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

/* Fills in the name, file and first line of the room's function, and notes its script. */
static bool read_source(struct job *job, struct runtime_inlined *source)
{
    struct step *step = &job->late.step;
    const struct v8_function *function = &v8_room_of(step)->function;
    uint64_t offset = function->scope_tail;
    uint64_t script = find_script(job);
    bool is_read = read_script_name(job, script, &source->file);

    if (function->scope_flags & V8_SCOPE_HAS_NAME) {
        is_read &= v8_string_append(job->late.remote, v8_field(step, function->scope, offset),
                                    NAME_LIMIT, &source->name);
        offset += 2 * ARCH_WORD;
    }
    if (function->scope_flags & V8_SCOPE_HAS_INFERRED_NAME) {
        if (source->name.count == 0)
            is_read &= v8_string_append(job->late.remote, v8_field(step, function->scope, offset),
                                        NAME_LIMIT, &source->name);
        offset += ARCH_WORD;
    }
    if (v8_layout_of(step)->has_fixed_positions)
        offset = V8_SCOPE_POSITIONS;

    source->first_line = find_line(job, script, v8_smi(v8_field(step, function->scope, offset)));
    if (source->name.count == 0)
        name_anonymous(source);

    vector_push(&job->scripts, script);
    return is_read;
}

/* `end` is the code offset from which there are no lines. */
static void add_lines(struct job *job, const struct v8_positions *positions, int64_t end)
{
    const struct v8_script *script = NULL;
    uint64_t address = 0;

    vector_for_each(positions, position) {
        uint32_t inlining = position->source.inlining;

        if (position->code_offset >= end)
            break;
        if (inlining >= job->scripts.count) {
            runtime_function_add_line(job->result, (struct runtime_line){position->code_offset});
            continue;
        }

        if (job->scripts.items[inlining] != address) {
            address = job->scripts.items[inlining];
            script = v8_scripts_find(&job->process->scripts, job->late.remote, address);
        }
        runtime_function_add_line(
            job->result,
            (struct runtime_line){position->code_offset,
                                  v8_script_line(script, position->source.offset), inlining});
    }
    runtime_function_add_line(job->result, (struct runtime_line){(int32_t)MINIMUM(end, INT32_MAX)});
}

static void read_bytecode_positions(struct job *job, uint64_t bytecode,
                                    struct v8_positions *positions)
{
    struct step *step = &job->late.step;

    if (v8_type_of(step, bytecode) == v8_layout_of(step)->bytecode_type)
        read_positions(job, v8_field(step, bytecode, job->process->facts.bytecode_positions),
                       positions);
}

static void add_interpreted_lines(struct job *job)
{
    AUTO_VECTOR struct v8_positions positions = {0};

    read_bytecode_positions(job, v8_function_bytecode(&job->late.step), &positions);
    add_lines(job, &positions, RUNTIME_POSITION_UNKNOWN);
}

static void add_baseline_lines(struct job *job)
{
    const struct v8_facts *facts = &job->process->facts;
    const struct v8_code *code = &v8_room_of(&job->late.step)->code;
    AUTO_VECTOR struct v8_positions interpreted = {0};
    AUTO_VECTOR struct v8_positions positions = {0};
    AUTO_BUFFER struct buffer bytecode = {0};
    AUTO_BUFFER struct buffer sizes = {0};
    AUTO_BUFFER struct buffer table = {0};

    if (!remote_append(job->late.remote, &sizes, (size_t)facts->bytecode_count * 3,
                       facts->bytecode_sizes) ||
        sizes.count == 0)
        return;

    read_bytecode_positions(job, code->data, &interpreted);
    read_bytes(job, v8_field(&job->late.step, code->object, facts->code_positions), V8_ARRAY_DATA,
               &table);
    v8_map_to_baseline(
        &interpreted, read_bytes(job, code->data, facts->layout.bytecode_data, &bytecode),
        cursor_over(sizes.items, sizes.count), cursor_over(table.items, table.count), &positions);
    add_lines(job, &positions, code->size);
}

/* Returns false if the inlined function cannot be read. */
static bool add_inlined(struct job *job, const struct inlining *inlining)
{
    struct step *step = &job->late.step;
    struct v8_source_position call = v8_unpack_position(inlining->call);
    uint64_t shared = v8_optimized_shared(step);

    if (inlining->function >= 0) {
        uint64_t literals = v8_optimized_element(step, job->process->facts.literals_index);

        shared = v8_element(step, literals, (uint64_t)inlining->function) & ~(uint64_t)V8_WEAK_TAG;
    }

    v8_identify(step, shared);
    if (v8_room_of(step)->function.kind != V8_SCRIPT_FUNCTION ||
        call.inlining >= job->scripts.count)
        return false;

    struct runtime_inlined source = {
        .caller = call.inlining,
        .call_line = find_line(job, job->scripts.items[call.inlining], call.offset),
    };
    bool is_read = read_source(job, &source);

    vector_push(&job->result->inlined, source);
    return is_read;
}

static bool add_optimized_lines(struct job *job)
{
    struct step *step = &job->late.step;
    const struct v8_code *code = &v8_room_of(step)->code;
    uint64_t shared_index = v8_layout_of(step)->shared_index;
    AUTO_VECTOR struct v8_positions positions = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    struct cursor inlinings =
        read_bytes(job, v8_optimized_element(step, shared_index + INLININGS_AFTER_SHARED),
                   V8_ARRAY_DATA, &bytes);

    while (inlinings.left >= sizeof(struct inlining) &&
           job->result->inlined.count < RUNTIME_INLINED_LIMIT) {
        struct inlining inlining = cursor_value(&inlinings, struct inlining);

        if (!add_inlined(job, &inlining))
            return false;
    }

    /* The exits to the deoptimizer come last. A frame that is to be deoptimized returns to one. */
    int32_t exits = v8_smi(v8_optimized_element(step, shared_index + EXITS_AFTER_SHARED));

    read_positions(job, v8_field(step, code->object, job->process->facts.code_positions),
                   &positions);
    add_lines(job, &positions, exits > 0 ? exits : (int64_t)code->size);
    return true;
}

/* Fills in the room's code, and returns whether it is still the code that was sampled. */
static bool find_code(struct step *step, const struct stepped_frame *frame)
{
    const struct v8_layout *layout = v8_layout_of(step);
    uint64_t start = v8_key_address(frame->other);
    uint64_t header = start - layout->stream_header;

    return frame->other && v8_type_by_map(step, v8_read(step, header)) == layout->stream_type &&
           v8_load_code(step, v8_code_by_header(step, header), start) &&
           v8_code_key(step) == frame->other;
}

static bool is_sampled_function(struct step *step, const struct stepped_frame *frame,
                                uint64_t shared)
{
    const struct v8_function *function = &v8_room_of(step)->function;

    /* The collector leaves the new address in an object that it has moved. */
    uint64_t map = v8_field(step, shared, 0);
    v8_identify(step, map & V8_POINTER_TAG ? shared : map + V8_POINTER_TAG);
    return function->kind == V8_SCRIPT_FUNCTION && function->stamp == frame->stamp;
}

enum finding {
    FOUND_NOTHING,
    FOUND_FUNCTION,
    FOUND_CODE_TOO,
};

/* Fills in the room's function, and its code if the frame has some. */
static enum finding find_function(struct step *step, const struct stepped_frame *frame)
{
    const struct v8_room *room = v8_room_of(step);
    bool has_code = find_code(step, frame);

    if (has_code && v8_code_is_optimized(step) &&
        is_sampled_function(step, frame, v8_optimized_shared(step)))
        return FOUND_CODE_TOO;
    if (!is_sampled_function(step, frame, v8_key_address(frame->address)))
        return FOUND_NOTHING;

    if (has_code && room->code.kind == v8_layout_of(step)->baseline_kind &&
        room->code.data == v8_function_bytecode(step))
        return FOUND_CODE_TOO;
    return FOUND_FUNCTION;
}

static bool read_function(struct job *job, const struct stepped_frame *frame, bool has_code)
{
    struct runtime_inlined source = {0};
    bool is_read = read_source(job, &source);

    job->result->name = source.name;
    job->result->file = source.file;
    job->result->first_line = source.first_line;

    if (!frame->other)
        add_interpreted_lines(job);
    else if (has_code && v8_code_is_optimized(&job->late.step))
        is_read &= add_optimized_lines(job);
    else if (has_code)
        add_baseline_lines(job);
    return is_read;
}

/* Whether the function, and what it points at, are where they were before they were read. */
static bool is_unchanged(const struct v8_function *before, const struct v8_function *after)
{
    return before->shared == after->shared && before->scope == after->scope &&
           before->script == after->script;
}

static bool describe_function(struct job *job, const struct stepped_frame *frame)
{
    struct step *step = &job->late.step;

    for (int attempt = 1; attempt <= ATTEMPT_LIMIT; attempt++) {
        enum finding finding = find_function(step, frame);
        struct v8_function before = v8_room_of(step)->function;

        if (finding == FOUND_NOTHING)
            return false;

        /* The last attempt settles for the function's own name. */
        bool is_read =
            read_function(job, frame, finding == FOUND_CODE_TOO && attempt < ATTEMPT_LIMIT);

        remote_forget(job->late.remote);
        if (is_read && find_function(step, frame) == finding &&
            is_unchanged(&before, &v8_room_of(step)->function))
            return true;

        runtime_function_deinit(job->result);
        job->scripts.count = 0;
    }
    return false;
}

static bool describe_regexp(struct job *job, const struct stepped_frame *frame)
{
    struct step *step = &job->late.step;
    uint64_t source = v8_key_address(frame->address);
    AUTO_BUFFER struct buffer pattern = {0};

    bool is_read = source && v8_field(step, source, V8_STRING_HASH) == frame->other &&
                   v8_string_append(job->late.remote, source, PATTERN_LIMIT, &pattern);

    remote_forget(job->late.remote);
    buffer_append_text(&job->result->name, "RegExp");
    if (is_read && pattern.count > 0 && v8_field(step, source, V8_STRING_HASH) == frame->other)
        buffer_format(&job->result->name, ": %s", buffer_text(&pattern));
    return true;
}

/* The name is the one that the builtin's symbol would have. */
static bool describe_builtin(struct job *job, uint64_t offset)
{
    const struct v8_facts *facts = &job->process->facts;
    struct remote *remote = job->late.remote;
    char name[NAME_LIMIT] = "";

    for (uint64_t i = 0; i < facts->layout.builtins.count && !name[0]; i++) {
        if (remote_value(remote, uint32_t, facts->builtin_places + i * facts->builtin_place_size) ==
            offset)
            remote_read_string(
                remote, name, sizeof(name),
                remote_word(remote, facts->builtin_names + i * V8_BUILTIN_NAME_STRIDE));
    }
    if (!name[0])
        return false;

    buffer_format(&job->result->name, "Builtins_%s", name);
    job->result->is_stub = true;
    return true;
}

static bool describe(struct job *job, const struct stepped_frame *frame)
{
    switch (v8_key_number(frame->address)) {
    case V8_KEY_FUNCTION:
        return describe_function(job, frame);
    case V8_KEY_REGEXP:
        return describe_regexp(job, frame);
    case V8_KEY_BUILTIN:
        return describe_builtin(job, v8_key_address(frame->address));
    case V8_KEY_WASM:
        buffer_append_text(&job->result->name, "WebAssembly");
        job->result->is_stub = true;
        return true;
    default:
        return false;
    }
}

bool v8_describe(void *notes, struct remote *remote, const struct stepped_frame *frame,
                 struct runtime_function *function)
{
    struct job job = {.late.remote = remote, .process = notes, .result = function};

    memcpy(job.late.step.stepper.detail, &job.process->facts.layout, sizeof(struct v8_layout));

    bool is_described = describe(&job, frame);
    vector_deinit(&job.scripts);
    return is_described;
}

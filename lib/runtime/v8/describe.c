/* Describes the function, regular expression or builtin that a stepped frame stands for. */
#include "lib/runtime/v8/builtins.h"
#include "lib/runtime/v8/lines.h"
#include "lib/runtime/v8/strings.h"

/* In characters. */
#define BUILTIN_NAME_SIZE 128

/* The collector may move something while it is being read. */
#define ATTEMPT_LIMIT 3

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
        v8_unwrap_bytecode(step, room->code.data) == v8_function_bytecode(step))
        return FOUND_CODE_TOO;
    return FOUND_FUNCTION;
}

static bool read_function(struct v8_job *job, const struct stepped_frame *frame, bool has_code)
{
    struct runtime_inlined source = {0};
    bool is_read = v8_job_read_source(job, &source);

    job->result->name = source.name;
    job->result->file = source.file;
    job->result->first_line = source.first_line;

    if (!frame->other)
        v8_add_interpreted_lines(job);
    else if (has_code && v8_code_is_optimized(&job->late.step))
        is_read &= v8_add_optimized_lines(job);
    else if (has_code)
        v8_add_baseline_lines(job);
    return is_read;
}

/* Whether the function, and what it points at, are where they were before they were read. */
static bool is_unchanged(const struct v8_function *before, const struct v8_function *after)
{
    return before->shared == after->shared && before->scope == after->scope &&
           before->script == after->script;
}

static bool describe_function(struct v8_job *job, const struct stepped_frame *frame)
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
            is_unchanged(&before, &v8_room_of(step)->function) && v8_job_strings_are_unmoved(job))
            return true;

        runtime_function_deinit(job->result);
        job->scripts.count = 0;
        job->strings.count = 0;
    }
    return false;
}

/* Its source is left out, since a program may build that from its users' data. */
static bool describe_regexp(struct v8_job *job)
{
    buffer_append_text(&job->result->name, "RegExp");
    return true;
}

/* The name is the one that the builtin's symbol would have. */
static bool describe_builtin(struct v8_job *job, uint64_t offset)
{
    const struct v8_facts *facts = &job->process->facts;
    struct remote *remote = job->late.remote;
    char name[BUILTIN_NAME_SIZE] = "";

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

static bool describe(struct v8_job *job, const struct stepped_frame *frame)
{
    switch (v8_key_number(frame->address)) {
    case V8_KEY_FUNCTION:
        return describe_function(job, frame);
    case V8_KEY_REGEXP:
        return describe_regexp(job);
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
    struct v8_job job = {.late.remote = remote, .process = notes, .result = function};

    memcpy(job.late.step.stepper.detail, &job.process->facts.layout, sizeof(struct v8_layout));

    bool is_described = describe(&job, frame);
    vector_deinit(&job.scripts);
    vector_deinit(&job.strings);
    return is_described;
}

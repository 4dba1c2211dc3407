#include "tests/fuzz/support/stepping.h"

#include "lib/runtime/lines.h"
#include "tests/fuzz/support/harness.h"

#define STEP_LIMIT 8

/* The memory is padded with zeros to a whole block. */
static bool fetch(void *memory, void *destination, size_t size, uint64_t address)
{
    struct cursor bytes = cursor_at(*(const struct cursor *)memory, address - FUZZ_MEMORY_BASE);

    if (bytes.failed || size > bytes.left + REMOTE_BLOCK_SIZE)
        return false;

    memset(destination, 0, size);
    return cursor_read(&bytes, destination, MINIMUM(size, bytes.left));
}

static void check_function(struct runtime_function *function)
{
    REQUIRE(strlen(buffer_text(&function->name)) == function->name.count);
    REQUIRE(function->inlined.count <= RUNTIME_INLINED_LIMIT);
    for (size_t i = 0; i < function->inlined.count; i++)
        REQUIRE(function->inlined.items[i].caller <= i);

    for (size_t i = 0; i < function->lines.count; i++) {
        REQUIRE(function->lines.items[i].inlined <= function->inlined.count);
        REQUIRE(i == 0 ||
                function->lines.items[i - 1].position <= function->lines.items[i].position);
    }
}

/* Appends the frame's innermost function and line. */
static void describe(const struct stepper_reader *reader, void *notes, struct remote *remote,
                     const struct stepped_frame *frame, struct buffer *text)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};

    if (!reader->describe(notes, remote, frame, &function))
        return;

    check_function(&function);
    struct runtime_line row =
        runtime_find_row(function.lines.items, function.lines.count, frame->position);
    struct buffer *name =
        row.inlined ? &function.inlined.items[row.inlined - 1].name : &function.name;
    buffer_format(text, "%s:%u ", buffer_text(name), row.line);
}

void fuzz_walk(struct fuzz_process *process, struct unwind_state state, struct buffer *text)
{
    static struct remote remote;
    const struct stepper_reader *reader = process->reader;
    struct stack_snapshot stack = {
        FUZZ_MEMORY_BASE,
        cursor_over(process->memory.next, MINIMUM(process->memory.left, 0x10000U)), UINT64_MAX};
    struct late_step late = {{.is_late = process->is_late}, &stack, &remote};
    void *notes = reader->create_notes(&process->facts, 0);

    remote_init(&remote, fetch, &process->memory);
    bool is_going =
        reader->survey(notes, &remote, &late.step.stepper, process->facts.version) == SURVEY_DONE;

    for (int i = 0; is_going && i < STEP_LIMIT; i++) {
        bool is_anonymous =
            unwind_state_address(&state) - FUZZ_MEMORY_BASE >= process->built_in_size;

        if (!step_begin(&late.step, &state, is_anonymous, 0, 0))
            break;

        is_going = reader->step(&late.step) == UNWIND_CONTINUE;
        if (late.step.frame.address)
            describe(reader, notes, &remote, &late.step.frame, text);
        reader->find_replacement(notes, &remote,
                                 (struct thread_frames){1, &late.step.frame, 1, &late.step});
        state = late.step.state;
    }
    reader->destroy_notes(notes);
}

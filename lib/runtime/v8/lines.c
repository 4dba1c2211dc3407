#include "lib/runtime/v8/lines.h"

#include "lib/runtime/v8/maglev.h"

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

/* `end` is the code offset from which there are no lines. */
static void add_lines(struct v8_job *job, const struct v8_positions *positions, int64_t end)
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

void v8_add_interpreted_lines(struct v8_job *job)
{
    AUTO_VECTOR struct v8_positions positions = {0};

    v8_job_read_bytecode_positions(job, v8_function_bytecode(&job->late.step), &positions);
    add_lines(job, &positions, RUNTIME_POSITION_UNKNOWN);
}

void v8_add_baseline_lines(struct v8_job *job)
{
    const struct v8_facts *facts = &job->process->facts;
    const struct v8_code *code = &v8_room_of(&job->late.step)->code;
    uint64_t array = v8_function_bytecode(&job->late.step);
    AUTO_VECTOR struct v8_positions interpreted = {0};
    AUTO_VECTOR struct v8_positions positions = {0};
    AUTO_BUFFER struct buffer bytecode = {0};
    AUTO_BUFFER struct buffer sizes = {0};
    AUTO_BUFFER struct buffer table = {0};

    if (!remote_append(job->late.remote, &sizes, (size_t)facts->bytecode_count * 3,
                       facts->bytecode_sizes) ||
        sizes.count == 0)
        return;

    v8_job_read_bytecode_positions(job, array, &interpreted);
    v8_job_read_bytes(job, v8_field(&job->late.step, code->object, facts->code_positions),
                      V8_ARRAY_DATA, &table);
    v8_map_to_baseline(
        &interpreted, v8_job_read_bytes(job, array, facts->layout.bytecode_data, &bytecode),
        cursor_over(sizes.items, sizes.count), cursor_over(table.items, table.count), &positions);
    add_lines(job, &positions, code->size);
}

/* Returns false if the inlined function cannot be read. */
static bool add_inlined(struct v8_job *job, const struct inlining *inlining)
{
    struct v8_source_position call = v8_unpack_position(inlining->call);

    if (!v8_job_identify_literal(job, inlining->function) || call.inlining >= job->scripts.count)
        return false;

    struct runtime_inlined source = {
        .caller = call.inlining,
        .call_line = v8_job_find_line(job, job->scripts.items[call.inlining], call.offset),
    };
    bool is_read = v8_job_read_source(job, &source);

    vector_push(&job->result->inlined, source);
    return is_read;
}

bool v8_add_optimized_lines(struct v8_job *job)
{
    struct step *step = &job->late.step;
    const struct v8_code *code = &v8_room_of(step)->code;
    uint64_t shared_index = v8_layout_of(step)->shared_index;
    AUTO_VECTOR struct v8_positions positions = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    struct cursor inlinings =
        v8_job_read_bytes(job, v8_optimized_element(step, shared_index + INLININGS_AFTER_SHARED),
                          V8_ARRAY_DATA, &bytes);

    if (job->process->facts.has_bare_maglev && code->kind == v8_layout_of(step)->baseline_kind + 1U)
        return v8_add_maglev_lines(job);

    while (inlinings.left >= sizeof(struct inlining) &&
           job->result->inlined.count < RUNTIME_INLINED_LIMIT) {
        struct inlining inlining = cursor_value(&inlinings, struct inlining);

        if (!add_inlined(job, &inlining))
            return false;
    }

    /* The exits to the deoptimizer come last. A frame that is to be deoptimized returns to one. */
    int32_t exits = v8_smi(v8_optimized_element(step, shared_index + EXITS_AFTER_SHARED));

    v8_job_read_positions(job, v8_field(step, code->object, job->process->facts.code_positions),
                          &positions);
    add_lines(job, &positions, exits > 0 ? exits : (int64_t)code->size);
    return true;
}

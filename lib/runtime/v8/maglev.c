#include "lib/runtime/v8/maglev.h"

#include "lib/runtime/v8/deopt.h"

/* Indices in DeoptimizationData. Each entry has a bytecode offset, a translation and an exit. */
#define TRANSLATIONS_INDEX 0
#define CHECK_COUNT_INDEX 10
#define FIRST_ENTRY_INDEX 12
#define ENTRY_SIZE 3
#define ENTRY_TRANSLATION 1
#define ENTRY_EXIT 2

/* For one code object. */
#define OPERATION_BUDGET (1U << 20)
#define FUNCTION_LIMIT 256

/* The compiled function, or one that is inlined into it at one line. */
struct call {
    int32_t literal;
    struct v8_positions positions;
};

struct recovery {
    struct v8_job *job;
    /* Numbered as the job's scripts are. */
    VECTOR(struct call) calls;
    struct buffer translations;
    size_t budget;
    bool has_failed;
};

static void recovery_deinit(struct recovery *recovery)
{
    vector_for_each(&recovery->calls, call)
        vector_deinit(&call->positions);
    vector_deinit(&recovery->calls);
    vector_deinit(&recovery->translations);
}

static int32_t read_entry(struct step *step, uint64_t entry, uint64_t member)
{
    return v8_smi(v8_optimized_element(step, FIRST_ENTRY_INDEX + entry * ENTRY_SIZE + member));
}

/* A check is a conditional jump to the exit of one of the first entries. Those exits ascend. */
static void find_checks(struct step *step, struct cursor code, struct v8_deopt_points *points)
{
    uint32_t count = (uint32_t)v8_smi(v8_optimized_element(step, CHECK_COUNT_INDEX));
    AUTO_VECTOR VECTOR(int32_t) exits = {0};

    for (uint32_t entry = 0; entry < MINIMUM(count, (uint32_t)V8_DEOPT_POINT_LIMIT); entry++)
        vector_push(&exits, read_entry(step, entry, ENTRY_EXIT));

    for (uint32_t end = V8_BRANCH_SIZE; end <= code.left && points->count < V8_DEOPT_POINT_LIMIT;
         end++) {
        int64_t target = v8_branch_target(cursor_at(code, end - V8_BRANCH_SIZE), end);
        if (target < 0)
            continue;

        size_t entry = vector_partition_point(&exits, exit, *exit < target);
        if (entry < exits.count && exits.items[entry] == target)
            vector_push(points, (struct v8_deopt_point){end, (uint32_t)entry});
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct v8_deopt_point *first = left;
    const struct v8_deopt_point *second = right;

    return (first->end > second->end) - (first->end < second->end);
}

/* The table of safepoints follows the instructions, and the size of all that follows is next to
 * theirs. */
static void find_points(struct v8_job *job, struct v8_deopt_points *points)
{
    struct step *step = &job->late.step;
    const struct v8_code *code = &v8_room_of(step)->code;
    uint64_t rest = v8_field(step, code->object, v8_layout_of(step)->code_size) >> 32;
    AUTO_BUFFER struct buffer bytes = {0};

    if (code->size + rest > V8_ARRAY_LIMIT ||
        !remote_append(job->late.remote, &bytes, code->size + rest, code->start))
        return;

    v8_decode_safepoints(cursor_over(bytes.items + code->size, rest), points);
    find_checks(step, cursor_over(bytes.items, code->size), points);
    vector_sort(points, compare_points);
}

/* For the function in the step's room. */
static void add_call(struct recovery *recovery, int32_t literal)
{
    struct call call = {literal};

    v8_job_read_bytecode_positions(recovery->job, v8_function_bytecode(&recovery->job->late.step),
                                   &call.positions);
    vector_push(&recovery->calls, call);
}

/* Returns the number of the function that is inlined at a place, which it adds if that is new. */
static uint32_t find_callee(struct recovery *recovery, struct runtime_line place, int32_t literal)
{
    struct runtime_function *result = recovery->job->result;
    struct runtime_inlined source = {.caller = place.inlined, .call_line = place.line};

    for (uint32_t i = 0; i < result->inlined.count; i++) {
        if (recovery->calls.items[i + 1].literal == literal &&
            result->inlined.items[i].caller == place.inlined &&
            result->inlined.items[i].call_line == place.line)
            return i + 1;
    }

    if (result->inlined.count >= FUNCTION_LIMIT ||
        !v8_job_identify_literal(recovery->job, literal)) {
        recovery->has_failed = true;
        return 0;
    }

    recovery->has_failed |= !v8_job_read_source(recovery->job, &source);
    vector_push(&result->inlined, source);
    add_call(recovery, literal);
    return (uint32_t)result->inlined.count;
}

static uint32_t find_line(struct recovery *recovery, uint32_t number, int32_t bytecode_offset)
{
    const struct v8_positions *positions = &recovery->calls.items[number].positions;
    size_t count = vector_partition_point(positions, row, row->code_offset <= bytecode_offset);

    if (count == 0)
        return 0;
    return v8_job_find_line(recovery->job, recovery->job->scripts.items[number],
                            positions->items[count - 1].source.offset);
}

/* The function and line of an entry's innermost frame. */
static struct runtime_line find_place(struct recovery *recovery, uint32_t entry)
{
    struct v8_deopt_frame frames[V8_DEOPT_FRAME_LIMIT];
    struct runtime_line place = {0};
    size_t count = v8_decode_translation(
        cursor_over(recovery->translations.items, recovery->translations.count),
        (uint32_t)read_entry(&recovery->job->late.step, entry, ENTRY_TRANSLATION),
        &recovery->budget, frames);

    for (size_t i = 0; i < count && !recovery->has_failed; i++) {
        if (i > 0)
            place.inlined = find_callee(recovery, place, frames[i].literal);
        place.line = find_line(recovery, place.inlined, frames[i].bytecode_offset);
    }
    return place;
}

/* The innermost function that two places are both in, at the line of the later place. */
static struct runtime_line find_common_place(const struct runtime_function *result,
                                             uint32_t earlier, struct runtime_line later)
{
    while (earlier != later.inlined) {
        const struct runtime_inlined *deeper =
            &result->inlined.items[MAXIMUM(earlier, later.inlined) - 1];

        if (earlier > later.inlined)
            earlier = deeper->caller;
        else
            later = (struct runtime_line){0, deeper->call_line, deeper->caller};
    }
    return later;
}

static void add_row(struct runtime_function *result, uint32_t position, struct runtime_line place)
{
    place.position = (int32_t)position;
    runtime_function_add_line(result, place);
}

bool v8_add_maglev_lines(struct v8_job *job)
{
    CLEANUP(recovery_deinit) struct recovery recovery = {job, .budget = OPERATION_BUDGET};
    AUTO_VECTOR struct v8_deopt_points points = {0};
    struct step *step = &job->late.step;
    struct runtime_line previous = {0};
    uint32_t done = 0;

    v8_job_read_bytes(job, v8_optimized_element(step, TRANSLATIONS_INDEX), V8_ARRAY_DATA,
                      &recovery.translations);
    find_points(job, &points);
    add_call(&recovery, -1);

    /* Only a point's own last byte is certain. Up to there, we show what it shares with the last.
     */
    vector_for_each(&points, point) {
        if (point->end <= done || point->end > v8_room_of(step)->code.size)
            continue;

        struct runtime_line place = find_place(&recovery, point->entry);
        if (recovery.has_failed)
            return false;

        if (done < point->end - 1)
            add_row(job->result, done, find_common_place(job->result, previous.inlined, place));
        add_row(job->result, point->end - 1, place);
        previous = place;
        done = point->end;
    }

    add_row(job->result, done, (struct runtime_line){0});
    return true;
}

#include "daemon/collector/sources/tasks/amounts.h"

#include "lib/profile/builder.h"
#include "lib/profile/causes.h"

#define WEIGHT_LIMIT ((uint64_t)TASK_COUNT_LIMIT * TASK_WEIGHT_UNIT)
/* In nanoseconds, so that one reading cannot overflow a total. */
#define VALUE_LIMIT 0x1p54

/* The frames may not be aligned. */
static struct answered_frame frame_at(struct cursor frames, size_t index)
{
    frames = cursor_at(frames, index * sizeof(struct answered_frame));
    return cursor_value(&frames, struct answered_frame);
}

static struct answered_task take_task(struct cursor *tasks, struct cursor *frames)
{
    struct answered_task task = cursor_value(tasks, struct answered_task);

    *frames = cursor_split(tasks, task.frame_count * sizeof(struct answered_frame));
    return task;
}

static bool is_sound(const struct task_answer *answer, struct answered_task task,
                     struct cursor frames)
{
    if (task.frame_count > TASK_FRAME_LIMIT || task.cause >= CAUSE_COUNT ||
        task.weight > WEIGHT_LIMIT)
        return false;

    for (size_t i = 0; i < task.frame_count; i++) {
        struct answered_frame frame = frame_at(frames, i);

        if (frame.name >= answer->string_count || frame.file >= answer->string_count ||
            (!frame.address && answer->runtime == RUNTIME_NONE))
            return false;
    }
    return true;
}

bool task_amounts_parse(struct cursor body, struct task_amounts *amounts)
{
    const struct task_answer *answer = &amounts->answer;

    *amounts = (struct task_amounts){cursor_value(&body, struct task_answer)};
    if (answer->result >= TASK_RESULT_COUNT || answer->runtime >= RUNTIME_COUNT ||
        answer->string_count > TASK_STRING_LIMIT || answer->task_count > TASK_ANSWER_LIMIT ||
        answer->torn_count > TASK_ANSWER_LIMIT ||
        (answer->result == TASKS_UNSUPPORTED && answer->string_count != 3))
        return false;

    for (size_t i = 0; i < answer->string_count; i++)
        vector_push(&amounts->strings, cursor_string(&body));

    amounts->tasks = body;
    for (size_t i = 0; i < answer->task_count; i++) {
        struct cursor frames;
        struct answered_task task = take_task(&body, &frames);

        if (!is_sound(answer, task, frames))
            return false;
    }
    return !body.failed && body.left == 0;
}

void task_amounts_deinit(struct task_amounts *amounts)
{
    vector_deinit(&amounts->strings);
}

/* Where one reading goes. */
struct adding {
    const struct task_amounts *amounts;
    const struct recorder *recorder;
    struct slice *slice;
    /* With the frames of each task in turn. */
    struct stacks *stacks;
    uint64_t span;
};

static uint32_t add_named_frame(const struct adding *adding, uint32_t stack,
                                struct answered_frame named)
{
    struct profile *profile = adding->slice->profile;
    const struct runtime_words *words = &runtime_words[adding->amounts->answer.runtime];
    const char *const *strings = adding->amounts->strings.items;
    struct profile_module module = {.path = profile_add_string(profile, words->module)};
    struct profile_symbol symbol = {
        .name = profile_add_string(profile, *strings[named.name] ? strings[named.name]
                                                                 : words->unknown_function),
        .file = profile_add_string(profile, strings[named.file]),
        .line = named.line,
        .start_line = named.first_line,
    };

    return profile_add_to_stack(
        profile, stack,
        (struct profile_frame){.module = profile_add_module(profile, module),
                               .symbol = profile_add_symbol(profile, symbol),
                               .kind = FRAME_MANAGED});
}

static struct profile_total describe(const struct adding *adding, uint64_t weight, uint64_t count)
{
    struct profile_total total = recorder_describe(adding->recorder, adding->stacks, adding->slice);
    double value = (double)weight / TASK_WEIGHT_UNIT * (double)adding->span;

    total.stream =
        profile_add_stream(adding->slice->profile, PROFILE_TYPE_AWAIT, PROFILE_UNIT_TIME, 0);
    total.count = count;
    total.value = (uint64_t)MINIMUM(value, VALUE_LIMIT);
    return total;
}

static void add_task(const struct adding *adding, struct answered_task task, struct cursor frames)
{
    struct profile *profile = adding->slice->profile;
    struct stacks *stacks = adding->stacks;

    stacks->loss = task.is_cut_short ? LOSS_TOO_DEEP : LOSS_NONE;
    stacks->user_frames.count = 0;
    for (size_t i = 0; i < task.frame_count; i++) {
        if (frame_at(frames, i).address)
            vector_push(&stacks->user_frames, (struct unwind_frame){frame_at(frames, i).address});
    }

    struct profile_total total = describe(adding, task.weight, 1);
    if (total.loss != LOSS_PROFILE_FULL) {
        total.labels =
            profile_add_label(profile, total.labels, PROFILE_CAUSE_KEY, cause_name(task.cause));
        for (size_t i = task.frame_count; i-- > 0;) {
            if (!frame_at(frames, i).address)
                total.stack = add_named_frame(adding, total.stack, frame_at(frames, i));
        }
    }
    profile_add_total(profile, total);
}

static void add_torn_tasks(const struct adding *adding, const struct task_answer *answer)
{
    struct profile *profile = adding->slice->profile;
    struct profile_total total = describe(adding, answer->torn_weight, answer->torn_count);

    if (total.loss != LOSS_PROFILE_FULL)
        total.labels =
            profile_add_label(profile, total.labels, PROFILE_CAUSE_KEY, cause_name(CAUSE_OTHER));
    profile_add_lost(profile, total, LOSS_TASK_TORN);
}

void task_amounts_add(const struct task_amounts *amounts, const struct recorder *recorder,
                      const struct watched *watched)
{
    const struct task_answer *answer = &amounts->answer;
    const struct pace *pace = &watched->pace;
    struct sample_record record = watched_record(watched, clock_now());
    struct adding adding = {
        amounts, recorder, watched->slice,
        stacks_create_given(&record.task, record.flags, record.time, watched->process),
        pace->end - pace->covered_until};
    struct cursor tasks = amounts->tasks;

    /* A suspended task has no thread. */
    adding.stacks->record.task.tid = 0;
    if (answer->torn_count > 0)
        add_torn_tasks(&adding, answer);

    for (size_t i = 0; i < answer->task_count; i++) {
        struct cursor frames;
        struct answered_task task = take_task(&tasks, &frames);

        add_task(&adding, task, frames);
    }
    stacks_destroy(adding.stacks);
}

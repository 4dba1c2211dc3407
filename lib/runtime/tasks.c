#include "lib/runtime/tasks.h"

#include "lib/base/hash/mix.h"

#define TRY_LIMIT 3
/* For the names in one reading. Beyond this, stacks are truncated. */
#define STRINGS_SIZE_LIMIT (1U << 20)

void task_reading_init(struct task_reading *reading, uint32_t budget, uint64_t seed)
{
    *reading = (struct task_reading){MINIMUM(MAXIMUM(budget, 1U), (uint32_t)TASK_BUDGET_LIMIT),
                                     .random_state = seed};
    string_table_init(&reading->strings);
}

void task_reading_deinit(struct task_reading *reading)
{
    vector_deinit(&reading->frames);
    vector_deinit(&reading->tasks);
    string_table_deinit(&reading->strings);
}

uint64_t task_random(struct task_reading *reading, uint64_t limit)
{
    reading->random_state += HASH_MULTIPLIER;

    uint64_t bits = hash_mix(hash_mix(hash_mix(0, reading->random_state), 0), 0);
    return (uint64_t)((unsigned __int128)bits * limit >> 64);
}

static uint32_t add_text(struct task_reading *reading, const char *text)
{
    char cut[TASK_TEXT_LIMIT + 1];

    if (!text)
        return 0;
    *(char *)mempcpy(cut, text, strnlen(text, TASK_TEXT_LIMIT)) = '\0';
    return string_table_intern(&reading->strings, cut);
}

bool task_add_frame(struct task_reading *reading, struct task_frame frame)
{
    if (reading->frames.count == TASK_FRAME_LIMIT ||
        reading->strings.bytes.count > STRINGS_SIZE_LIMIT) {
        reading->is_cut_short = true;
        return false;
    }

    vector_push(&reading->frames, (struct answered_frame){
                                      frame.address, add_text(reading, frame.name),
                                      add_text(reading, frame.file), frame.first_line, frame.line});
    return true;
}

static void keep(struct task_reading *reading, uint64_t weight, enum wait_cause cause)
{
    struct answered_task task = {weight, (uint32_t)reading->frames.count, (uint16_t)cause,
                                 reading->is_cut_short};

    buffer_append_value(&reading->tasks, task);
    buffer_append(&reading->tasks, reading->frames.items,
                  reading->frames.count * sizeof(struct answered_frame));
    reading->totals.task_count++;
}

/*
 * Only the first try decides whether the task was suspended. If a later try could also find it
 * absent, tasks with very short waits would be undercounted.
 */
void task_read_slot(struct task_reading *reading, uint64_t slot, double weight,
                    task_slot_reader *read_slot, void *context)
{
    uint64_t units = (uint64_t)(MINIMUM(weight, (double)TASK_COUNT_LIMIT) * TASK_WEIGHT_UNIT + 0.5);

    for (int try = 0; try < TRY_LIMIT; try++) {
        enum wait_cause cause = CAUSE_OTHER;

        reading->frames.count = 0;
        reading->is_cut_short = false;

        enum task_state state = read_slot(context, reading, slot, &cause);
        if (state == TASK_SUSPENDED)
            keep(reading, units, cause);
        if (state == TASK_SUSPENDED || (state == TASK_ABSENT && try == 0))
            return;
    }
    reading->totals.torn_count++;
    reading->totals.torn_weight += units;
}

/*
 * One slot is drawn from each of `budget` equal ranges. Tasks that were made together lie together
 * and tend to be alike, so this varies less than drawing from all the slots each time.
 */
void task_sample_slots(struct task_reading *reading, uint64_t slot_count, uint32_t budget,
                       task_slot_reader *read_slot, void *context)
{
    uint64_t range_count = MINIMUM(slot_count, (uint64_t)MAXIMUM(budget, 1U));

    for (uint64_t range = 0; range < range_count; range++) {
        uint64_t begin = range * slot_count / range_count;
        uint64_t size = (range + 1) * slot_count / range_count - begin;

        task_read_slot(reading, begin + task_random(reading, size), (double)size, read_slot,
                       context);
    }
}

void task_reading_encode(const struct task_reading *reading, struct buffer *answer)
{
    struct task_answer header = reading->totals;

    header.string_count = (uint32_t)reading->strings.offsets.count;
    buffer_append_value(answer, header);
    for (uint32_t i = 0; i < header.string_count; i++)
        buffer_append_string(answer, string_table_get(&reading->strings, i));
    buffer_append(answer, reading->tasks.items, reading->tasks.count);
}

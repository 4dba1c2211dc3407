/* Sampling slots, and what becomes of a torn read. */
#include "lib/runtime/tasks.h"

#include <math.h>

#include "lib/base/cursor.h"
#include "tests/unit/support/test.h"

#define SLOT_COUNT 1000
#define BUDGET 7

struct script {
    /* What each try finds. */
    enum task_state states[4];
    size_t try_count;
};

static enum task_state follow(void *context, struct task_reading *reading, uint64_t slot,
                              enum wait_cause *cause)
{
    struct script *script = context;

    *cause = CAUSE_LOCK;
    task_add_frame(reading, (struct task_frame){slot + script->try_count});
    return script->states[script->try_count++];
}

static enum task_state name_slot(void *count, struct task_reading *reading, uint64_t slot,
                                 enum wait_cause *cause)
{
    ++*(size_t *)count;
    *cause = CAUSE_TIMER;
    task_add_frame(reading, (struct task_frame){slot + 1});
    return TASK_SUSPENDED;
}

/* Adds each slot's weight, and returns how many were read. */
static size_t sample(uint64_t seed, uint64_t slot_count, double *weights)
{
    struct task_reading reading;
    size_t count = 0;

    task_reading_init(&reading, BUDGET, seed);
    task_sample_slots(&reading, slot_count, reading.budget, name_slot, &count);
    for (struct cursor tasks = cursor_over(reading.tasks.items, reading.tasks.count); tasks.left;) {
        struct answered_task task = cursor_value(&tasks, struct answered_task);
        uint64_t slot = cursor_value(&tasks, struct answered_frame).address - 1;

        assert_true(slot < slot_count);
        weights[slot % SLOT_COUNT] += (double)task.weight / TASK_WEIGHT_UNIT;
    }
    task_reading_deinit(&reading);
    return count;
}

TEST(every_slot_has_a_mean_weight_of_one)
{
    static double weights[SLOT_COUNT];
    const int rounds = 60000;

    for (int round = 0; round < rounds; round++)
        sample(round, SLOT_COUNT, weights);
    for (size_t slot = 0; slot < SLOT_COUNT; slot++)
        assert_true(fabs(weights[slot] / rounds - 1) < 0.25);

    /* The first and last of each range would show a rounding error. */
    static double few[SLOT_COUNT];
    for (int round = 0; round < rounds; round++)
        sample(round, 2 * BUDGET + 3, few);
    for (size_t slot = 0; slot < 2 * BUDGET + 3; slot++)
        assert_true(fabs(few[slot] / rounds - 1) < 0.03);
}

TEST(the_weights_add_up_to_the_slots_and_the_budget_holds)
{
    const uint64_t counts[] = {0, 1, BUDGET, BUDGET + 1, 100000, TASK_COUNT_LIMIT};

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        double weights[SLOT_COUNT] = {0};
        double sum = 0;

        assert_int_equal(sample(i, counts[i], weights), MINIMUM(counts[i], (uint64_t)BUDGET));
        for (size_t slot = 0; slot < SLOT_COUNT; slot++)
            sum += weights[slot];
        assert_int_equal((uint64_t)sum, counts[i]);
    }
}

static struct task_answer read_script(struct script script, uint64_t *address)
{
    struct task_reading reading;

    task_reading_init(&reading, 1, 0);
    task_read_slot(&reading, 100, 5, follow, &script);

    struct cursor tasks = cursor_over(reading.tasks.items, reading.tasks.count);
    cursor_take(&tasks, sizeof(struct answered_task));
    *address = cursor_value(&tasks, struct answered_frame).address;
    assert_int_equal(tasks.left, 0);

    struct task_answer totals = reading.totals;
    task_reading_deinit(&reading);
    return totals;
}

TEST(the_frames_of_a_torn_try_are_dropped)
{
    uint64_t address;
    struct task_answer totals = read_script((struct script){{TASK_TORN, TASK_SUSPENDED}}, &address);

    assert_int_equal(address, 101);
    assert_int_equal(totals.task_count, 1);
    assert_int_equal(totals.torn_count, 0);
}

TEST(a_task_that_stays_torn_or_has_resumed_is_counted_with_its_weight)
{
    const struct script scripts[] = {
        {{TASK_TORN, TASK_TORN, TASK_TORN, TASK_SUSPENDED}},
        {{TASK_TORN, TASK_ABSENT, TASK_ABSENT}},
    };

    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
        uint64_t address;
        struct task_answer totals = read_script(scripts[i], &address);

        assert_int_equal(address, 0);
        assert_int_equal(totals.task_count, 0);
        assert_int_equal(totals.torn_count, 1);
        assert_int_equal(totals.torn_weight, 5 * TASK_WEIGHT_UNIT);
    }
}

TEST(a_running_task_gets_no_second_chance)
{
    uint64_t address;
    struct task_answer totals =
        read_script((struct script){{TASK_ABSENT, TASK_SUSPENDED}}, &address);

    assert_int_equal(totals.task_count + totals.torn_count, 0);
}

TEST(a_deep_chain_is_cut_and_marked)
{
    struct task_reading reading;

    task_reading_init(&reading, 1, 0);
    for (int i = 0; i < TASK_FRAME_LIMIT; i++)
        assert_true(task_add_frame(&reading, (struct task_frame){.name = "f"}));
    assert_false(reading.is_cut_short);
    assert_false(task_add_frame(&reading, (struct task_frame){.name = "f"}));
    assert_true(reading.is_cut_short);
    task_reading_deinit(&reading);
}

RUN_TESTS(CASE(every_slot_has_a_mean_weight_of_one),
          CASE(the_weights_add_up_to_the_slots_and_the_budget_holds),
          CASE(the_frames_of_a_torn_try_are_dropped),
          CASE(a_task_that_stays_torn_or_has_resumed_is_counted_with_its_weight),
          CASE(a_running_task_gets_no_second_chance), CASE(a_deep_chain_is_cut_and_marked))

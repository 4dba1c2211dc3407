#include "lib/gpu/gaps.h"

#include "tests/unit/support/test.h"

#define LENGTH 4000

enum {
    UNSEEN,
    BUSY,
    IDLE
};

static void paint_gap(void *context, uint64_t begin, const struct gpu_interval *next)
{
    uint8_t *moments = context;

    for (uint64_t time = begin; time < next->work.begin; time++) {
        assert_int_equal(moments[time], UNSEEN);
        moments[time] = IDLE;
    }
}

TEST(gaps_are_just_what_overlapping_work_in_any_order_leaves)
{
    for (uint64_t seed = 1; seed <= 50; seed++) {
        struct gpu_gaps gaps = {0};
        uint8_t moments[LENGTH + 400] = {0};
        uint64_t state = seed;
        uint64_t first = LENGTH;

        for (uint64_t now = 1; now < LENGTH; now += 100) {
            for (uint32_t left = random_below(&state, 8); left > 0; left--) {
                struct gpu_interval added = {{.begin = now + random_below(&state, 200)}};

                added.work.end = added.work.begin + 1 + random_below(&state, 40);
                memset(&moments[added.work.begin], BUSY, added.work.end - added.work.begin);
                first = MINIMUM(first, added.work.begin);
                gpu_gaps_add(&gaps, &added);
            }
            gpu_gaps_settle(&gaps, now + 100, paint_gap, moments);
        }

        gpu_gaps_settle(&gaps, UINT64_MAX, paint_gap, moments);
        for (uint64_t time = 0; time < sizeof(moments); time++)
            assert_int_equal(moments[time] != UNSEEN, time >= first && time < gaps.busy_until);
        gpu_gaps_deinit(&gaps);
    }
}

static void add_gap(void *context, uint64_t begin, const struct gpu_interval *next)
{
    *(uint64_t *)context += next->work.begin - begin;
}

TEST(thousands_of_pieces_from_two_processes_leave_their_gaps)
{
    struct gpu_gaps gaps = {0};
    uint64_t idle = 0;

    for (uint64_t process = 0; process < 2; process++) {
        for (uint64_t begin = 10 + process * 10; begin <= 100000; begin += 20)
            gpu_gaps_add(&gaps, &(struct gpu_interval){{begin, begin + 7}});
    }
    for (uint64_t time = 12345; time < 100000; time += 12345) {
        gpu_gaps_settle(&gaps, time + 1, add_gap, &idle);
        assert_int_equal(idle, (time / 10 - 1) * 3);
        assert_int_equal(gaps.unsettled_count, 10000 - time / 10);
    }
    gpu_gaps_deinit(&gaps);
}

RUN_TESTS(CASE(thousands_of_pieces_from_two_processes_leave_their_gaps),
          CASE(gaps_are_just_what_overlapping_work_in_any_order_leaves))

#include "daemon/collector/stacks/stacks.h"
#include "tests/unit/support/test.h"

#define KERNEL_ADDRESS 0xffff1000
#define ADDED_COUNT 100

/* One frame of each kind, from a walk that BPF could not finish. */
static struct stacks *read_sample(void)
{
    struct sample_record record = {.kernel_frame_count = 1,
                                   .user_frame_count = 1,
                                   .stepped_frame_count = 1,
                                   .status = UNWIND_NEED_RULE};
    uint64_t kernel = KERNEL_ADDRESS;
    struct unwind_frame user = {1, .is_stepped = true};
    struct stepped_frame stepped = {1};
    AUTO_BUFFER struct buffer bytes = {0};

    buffer_append_value(&bytes, record);
    buffer_append_value(&bytes, kernel);
    buffer_append_value(&bytes, user);
    buffer_append_value(&bytes, stepped);
    return stacks_create(cursor_over(bytes.items, bytes.count), false, &(struct cursor){0});
}

TEST(the_unwinders_frames_follow_those_from_bpf)
{
    struct stacks *stacks = read_sample();

    for (uint64_t address = 2; address <= ADDED_COUNT + 1; address++) {
        struct unwind_frame user = {address, .is_stepped = true};
        struct stepped_frame stepped = {address};

        assert_true(stacks_add_frames(stacks, cursor_over(&user, sizeof(user)),
                                      cursor_over(&stepped, sizeof(stepped))));
    }

    assert_int_equal(stacks->kernel_frames.items[0], KERNEL_ADDRESS);
    assert_int_equal(stacks->user_frames.count, ADDED_COUNT + 1);
    for (size_t i = 0; i < stacks->user_frames.count; i++) {
        assert_int_equal(stacks->user_frames.items[i].address, i + 1);
        assert_int_equal(stacks->stepped_frames.items[i].address, i + 1);
    }
    stacks_destroy(stacks);
}

RUN_TESTS(CASE(the_unwinders_frames_follow_those_from_bpf))

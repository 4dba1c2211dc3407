#include <string.h>

#include "lib/runtime/python/search.h"
#include "lib/runtime/python/versions.h"
#include "tests/unit/support/test.h"

/* Three threads' stacks of 8 MiB, each below its control block, and the first thread's far above.
 */
#define STACK_SIZE (8ULL << 20)
#define ID(thread) (0x7f0000000000ULL + (thread)*STACK_SIZE)
#define FIRST_STACK 0x7ffc00000000ULL

/* A runtime, one interpreter and its states, a page each. */
#define BASE 0x10000ULL
#define PAGE(index) (BASE + (index)*4096ULL)
static uint8_t memory[8 * 4096];
static struct python_walk the_walk;
static size_t state_count;

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    (void)walk;
    memset(destination, 0, size);
    if (address - BASE > sizeof(memory) - size)
        return false;
    memcpy(destination, &memory[address - BASE], size);
    return true;
}

static void store(uint64_t address, uint64_t word)
{
    memcpy(&memory[address - BASE], &word, sizeof(word));
}

static void make_interpreter(uint32_t minor)
{
    bool is_free_threaded;

    memset(memory, 0, sizeof(memory));
    state_count = 0;
    the_walk.process.runtime = PAGE(0);
    assert_true(python_layout_for(3U << 24 | minor << 16 | 0xf0, cursor_over(memory, 0),
                                  &the_walk.process.layout, &is_free_threaded));
    store(PAGE(0) + the_walk.process.layout.runtime_interpreters, PAGE(1));
}

/* Before 3.10, `anchor` stands for its frame. */
static uint64_t make_state(uint64_t maker, uint64_t anchor)
{
    const struct python_layout *layout = &the_walk.process.layout;
    uint64_t head = PAGE(1) + layout->interpreter_threads;
    uint64_t state = PAGE(2 + state_count++);

    store(state + layout->thread_next, python_read_word(&the_walk, head));
    store(state + layout->thread_id, maker);
    store(state + (layout->thread_cframe ?: layout->thread_frame), anchor);
    store(head, state);
    return state;
}

static uint64_t find(struct python_thread thread, uint64_t suggestion)
{
    the_walk.thread = thread;
    the_walk.thread.may_borrow = true;
    assert_true(python_start(&the_walk));
    if (suggestion)
        python_suggest(&the_walk, suggestion);
    while (python_search(&the_walk))
        continue;
    return the_walk.search.found;
}

static struct python_thread on_own_stack(unsigned thread)
{
    return (struct python_thread){ID(thread), ID(thread) - 0x3000};
}

TEST(each_thread_finds_the_state_on_its_stack_whoever_made_it)
{
    make_interpreter(11);
    uint64_t lower = make_state(ID(2), ID(1) - 0x1000);
    uint64_t higher = make_state(ID(2), ID(3) - 0x1000);

    assert_int_equal(find(on_own_stack(1), 0), lower);
    assert_int_equal(find(on_own_stack(3), lower), higher);
    assert_int_equal(find(on_own_stack(2), lower), 0);
    assert_int_equal(find(on_own_stack(2), higher), 0);
}

TEST(the_first_thread_does_not_take_a_state_that_it_lent)
{
    make_interpreter(11);
    uint64_t own = make_state(ID(5), FIRST_STACK - 0x1000);
    uint64_t lent = make_state(ID(5), ID(1) - 0x1000);

    assert_int_equal(find((struct python_thread){ID(5), FIRST_STACK - 0x3000, true}, lent), own);
}

TEST(a_thread_keeps_its_state_while_it_is_on_a_fiber_or_a_signal_stack)
{
    make_interpreter(12);
    uint64_t own = make_state(ID(2), ID(2) - 0x1000);
    make_state(ID(1), ID(1) - 0x1000);

    assert_int_equal(find((struct python_thread){ID(2), ID(0) - 0x1000}, 0), own);
    assert_int_equal(find((struct python_thread){ID(2), ID(4)}, 0), own);
    assert_int_equal(find((struct python_thread){ID(3), ID(0) - 0x1000}, 0), 0);
}

TEST(an_idle_state_is_not_found)
{
    make_interpreter(10);
    make_state(ID(1), PAGE(2) + 240);

    assert_int_equal(find((struct python_thread){ID(1), BASE}, 0), 0);
}

TEST(without_anchors_two_running_states_with_one_id_are_ambiguous)
{
    make_interpreter(9);
    uint64_t running = make_state(ID(1), 0x1234);
    make_state(ID(1), 0);

    assert_int_equal(find(on_own_stack(1), 0), running);
    assert_int_equal(the_walk.status, RUNTIME_COMPLETE);
    assert_int_equal(find(on_own_stack(2), 0), 0);

    uint64_t version = python_list_version(&the_walk);
    make_state(ID(1), 0x5678);
    assert_int_not_equal(python_list_version(&the_walk), version);
    find(on_own_stack(1), 0);
    assert_int_equal(the_walk.status, RUNTIME_AMBIGUOUS);
}

RUN_TESTS(CASE(each_thread_finds_the_state_on_its_stack_whoever_made_it),
          CASE(the_first_thread_does_not_take_a_state_that_it_lent),
          CASE(a_thread_keeps_its_state_while_it_is_on_a_fiber_or_a_signal_stack),
          CASE(an_idle_state_is_not_found),
          CASE(without_anchors_two_running_states_with_one_id_are_ambiguous))

/* The simulated calls write only their return addresses, so as much as possible of each remains. */
#include "daemon/collector/sources/openmp/stack_search.h"
#include "lib/base/clock.h"
#include "tests/unit/support/test.h"

#define CODE 0x400000
#define STACK 0x7f0000000000ULL
#define PAGE_COUNT 4
#define DEPTH_LIMIT 16
/* What the region itself writes, below its gate. */
#define REGION_SIZE 512
#define RUNTIME (CODE + 0xf000)
#define GATE (RUNTIME + 8)

/* A call: the function that makes it, and which of its call sites. */
struct call {
    unsigned function;
    unsigned site;
};

struct bench {
    struct call_graph graph;
    struct address_space *space;
    uint64_t words[PAGE_COUNT * ARCH_PAGE_SIZE / ARCH_WORD];
    /* The gate, the entry and so on up to the root. */
    struct unwind_frame live[DEPTH_LIMIT + 1];
    size_t live_count;
    /* How far above its stack pointer the entry has the region's argument. */
    uint64_t argument_offset;
    /* How many of the outermost pages a copy has, if there is an argument. */
    size_t listed_count;
    struct found_frames found;
};

#define AUTO_BENCH CLEANUP(close_bench) struct bench
#define CALLS(...) (struct call[]){__VA_ARGS__}, ARRAY_SIZE(((struct call[]){__VA_ARGS__}))

static void open_bench(struct bench *bench)
{
    *bench = (struct bench){
        .space = address_space_create(), .argument_offset = 8, .listed_count = PAGE_COUNT};
    call_graph_init(&bench->graph);
    address_space_map(&bench->space, &(struct mapping){CODE, CODE + 0x10000, .until = FOREVER});
}

static void close_bench(struct bench *bench)
{
    call_graph_deinit(&bench->graph);
    address_space_release(bench->space);
    vector_deinit(&bench->found);
}

/* The calls are outermost first, and the last one begins a region. */
static void begin_region(struct bench *bench, const struct call *calls, size_t count)
{
    uint64_t sp = STACK + sizeof(bench->words);

    bench->live_count = count + 1;
    for (size_t i = 0; i <= count; i++) {
        uint64_t address = i < count ? CODE + calls[i].function * 0x100 + calls[i].site * 8 : GATE;

        sp -= i < count ? 32 + calls[i].function * 48 : 16;
        bench->live[count - i] = (struct unwind_frame){address, sp};
        bench->words[(sp - STACK) / ARCH_WORD - 1] = address + 1;
    }
    memset(&bench->words[(sp - STACK - REGION_SIZE) / ARCH_WORD - 1], 0, REGION_SIZE);
}

/* Each entry has an outlined function of its own. */
static uint64_t outlined_of(const struct bench *bench)
{
    return bench->live[1].address * 16;
}

static uint64_t argument_of(const struct bench *bench)
{
    return bench->live[1].stack_pointer + bench->argument_offset;
}

static void learn(struct bench *bench)
{
    call_graph_add(&bench->graph, bench->live, bench->live_count,
                   (struct region_sighting){1, outlined_of(bench), .argument = argument_of(bench)});
}

/* Returns how many frames it has found, which must be the outermost of the live ones. */
static size_t search_with(struct bench *bench, struct region_clues clues)
{
    static const uint64_t addresses[] = {STACK, STACK + 0x1000, STACK + 0x2000, STACK + 0x3000};
    static const struct openmp_process code = {
        .range_count = 1, .ranges = {{RUNTIME, RUNTIME + 0x1000, OPENMP_CODE_LLVM}}};
    size_t skipped = clues.argument ? PAGE_COUNT - bench->listed_count : 0;
    struct stack_pages pages = {
        .addresses = addresses + skipped,
        .bytes = (const char *)bench->words + skipped * ARCH_PAGE_SIZE,
        .count = PAGE_COUNT - skipped,
        .readable = UINT64_MAX,
        .space = bench->space,
        .code = &code,
        .time = SECOND,
    };
    if (!stack_search(&bench->graph, &pages, clues, &bench->found))
        return 0;

    size_t count = bench->found.count;
    assert_in_range(count, 1, bench->live_count - 1);
    assert_memory_equal(bench->found.items, bench->live + bench->live_count - count,
                        count * sizeof(struct unwind_frame));
    return count;
}

static size_t search(struct bench *bench, bool has_argument)
{
    return search_with(
        bench, (struct region_clues){outlined_of(bench), has_argument ? argument_of(bench) : 0});
}

TEST(random_calls_are_found_whole_or_not_at_all)
{
    size_t found_count = 0;

    for (uint64_t seed = 0; seed < 20; seed++) {
        AUTO_BENCH bench;
        uint64_t state = seed;

        open_bench(&bench);
        for (int round = 0; round < 200; round++) {
            struct call calls[DEPTH_LIMIT];
            size_t count = 0;

            /* Site N calls the function N further on, and the last three functions are kernels. */
            for (unsigned function = 0; function < 12; function += calls[count++].site)
                calls[count] =
                    (struct call){function, function < 9 ? 1 + random_below(&state, 3) : 12};
            begin_region(&bench, calls, count);

            size_t found = search(&bench, true);
            assert_true(found == 0 || found == count);
            found_count += found > 0;
            found = search(&bench, false);
            assert_true(found == 0 || found == count);
            if (random_below(&state, 2))
                learn(&bench);
        }
    }
    assert_in_range(found_count, 20 * 200 / 2, 20 * 200);
}

TEST(remains_under_a_function_pointer_are_not_taken_for_a_stack_that_is_new)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {1, 1}, {2, 1}));
    learn(&bench);

    /* The same kernel through another wrapper, and then another kernel. */
    begin_region(&bench, CALLS({0, 1}, {20, 1}, {2, 1}));
    assert_int_equal(search(&bench, false) + search(&bench, true), 0);
    begin_region(&bench, CALLS({0, 1}, {30, 1}));
    assert_int_equal(search(&bench, false) + search(&bench, true), 0);
}

TEST(remains_are_not_taken_for_a_large_frame_whose_argument_lies_among_them)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    bench.listed_count = 1;
    begin_region(&bench, CALLS({0, 1}, {2, 1}));
    learn(&bench);
    assert_int_equal(search(&bench, true), 2);

    /* Another function, whose own calls are not in the copy. Even the very same place fails. */
    uint64_t argument = argument_of(&bench);
    begin_region(&bench, CALLS({0, 1}, {150, 1}));
    assert_int_equal(search_with(&bench, (struct region_clues){outlined_of(&bench), argument}), 0);
}

TEST(an_argument_must_be_where_the_entry_has_had_it)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    bench.listed_count = 1;
    begin_region(&bench, CALLS({0, 1}, {1, 1}, {2, 1}));
    learn(&bench);

    /* The same kernel, far down, is given a pointer into its caller's array. */
    uint64_t argument = argument_of(&bench) + 16;
    begin_region(&bench, CALLS({0, 1}, {150, 1}, {2, 1}));
    assert_int_equal(search_with(&bench, (struct region_clues){outlined_of(&bench), argument}), 0);
}

TEST(a_copy_of_a_region_without_arguments_is_not_taken_for_the_known_one)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {2, 1}));
    learn(&bench);

    uint64_t outlined = outlined_of(&bench);
    begin_region(&bench, CALLS({0, 1}, {150, 1}));
    assert_int_equal(search_with(&bench, (struct region_clues){outlined}), 0);
}

TEST(code_between_two_pieces_of_a_function_is_that_functions)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {2, 1}));
    learn(&bench);

    uint64_t first = outlined_of(&bench);
    call_graph_add(&bench.graph, bench.live, bench.live_count,
                   (struct region_sighting){1, first + 1000});
    assert_int_equal(search_with(&bench, (struct region_clues){first + 500}), 2);
    assert_int_equal(search_with(&bench, (struct region_clues){first + 1100}), 0);
}

TEST(a_leader_that_waits_over_the_remains_of_its_nested_region_is_found)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {20, 1}, {2, 1}));
    learn(&bench);

    /* The runtime's wait overwrites the return address of the inner region's entry. */
    uint64_t inner = outlined_of(&bench);
    uint64_t place = return_address_place(&bench.live[2]);
    begin_region(&bench, CALLS({0, 1}, {1, 1}));
    bench.words[(place - STACK) / ARCH_WORD] = RUNTIME + 0x100;

    call_graph_add(&bench.graph, bench.live, bench.live_count,
                   (struct region_sighting){1, outlined_of(&bench), .nested = inner});
    assert_int_equal(search_with(&bench, (struct region_clues){inner}), 2);

    /* One of the program's may be a live caller that has not been seen. */
    bench.words[(place - STACK) / ARCH_WORD] = CODE + 0xe000;
    assert_int_equal(search_with(&bench, (struct region_clues){inner}), 0);
}

TEST(the_runtimes_record_of_the_function_confirms_code_that_is_new)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {2, 1}));

    uint64_t code = outlined_of(&bench);
    uint64_t argument = argument_of(&bench);
    call_graph_add(&bench.graph, bench.live, bench.live_count,
                   (struct region_sighting){1, code, .argument = argument, .function = code});
    assert_int_equal(search_with(&bench, (struct region_clues){code + 500, argument, code}), 2);
    assert_int_equal(search_with(&bench, (struct region_clues){code, argument, code + 400}), 0);
}

TEST(two_stacks_that_fit_give_what_they_share_unless_an_argument_decides)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({0, 1}, {1, 1}, {2, 1}));
    learn(&bench);
    begin_region(&bench, CALLS({0, 1}, {20, 1}, {2, 1}));
    learn(&bench);

    assert_int_equal(search(&bench, false), 1);
    assert_int_equal(search(&bench, true), 3);
}

TEST(a_stack_whose_links_form_a_loop_ends_the_search)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    begin_region(&bench, CALLS({1, 1}, {0, 1}, {0, 1}));
    learn(&bench);
    for (size_t i = 0; i < ARRAY_SIZE(bench.words); i++)
        bench.words[i] = bench.live[1].address + 1;
    assert_int_equal(search(&bench, false), 0);
}

RUN_TESTS(CASE(random_calls_are_found_whole_or_not_at_all),
          CASE(remains_under_a_function_pointer_are_not_taken_for_a_stack_that_is_new),
          CASE(remains_are_not_taken_for_a_large_frame_whose_argument_lies_among_them),
          CASE(an_argument_must_be_where_the_entry_has_had_it),
          CASE(a_copy_of_a_region_without_arguments_is_not_taken_for_the_known_one),
          CASE(code_between_two_pieces_of_a_function_is_that_functions),
          CASE(a_leader_that_waits_over_the_remains_of_its_nested_region_is_found),
          CASE(the_runtimes_record_of_the_function_confirms_code_that_is_new),
          CASE(two_stacks_that_fit_give_what_they_share_unless_an_argument_decides),
          CASE(a_stack_whose_links_form_a_loop_ends_the_search))

#include "lib/gpu/ranges.h"

#include <stdarg.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "tests/unit/support/test.h"

struct process {
    struct gpu_ranges ranges;
    struct gpu_dictionary dictionary;
    uint64_t now;
    char description[GPU_RANGE_LIMIT * GPU_RANGE_NAME_SIZE];
};

static void finish(struct process *process)
{
    gpu_ranges_deinit(&process->ranges);
    gpu_dictionary_deinit(&process->dictionary);
}

/* Defines a range as the shim would, and returns the shim's key. */
__attribute__((format(printf, 3, 4))) static uint64_t push(struct process *process, uint64_t parent,
                                                           const char *format, ...)
{
    struct {
        struct gpu_name name;
        char text[GPU_RANGE_NAME_SIZE];
    } record;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(record.text, sizeof(record.text), format, arguments);
    va_end(arguments);

    uint64_t key = gpu_key_mix_text(hash_mix(7, parent), record.text, strlen(record.text));
    record.name = (struct gpu_name){key, parent};
    assert_int_equal(gpu_ranges_define(&process->ranges, &process->dictionary,
                                       cursor_over(&record, sizeof(record)), process->now),
                     0);
    return key;
}

/* The names of a launch's ranges, with semicolons between them. */
static const char *launch(struct process *process, uint64_t key)
{
    struct gpu_range_names names = {0};
    char *end = process->description;

    key = gpu_ranges_resolve(&process->ranges, &process->dictionary, key);
    gpu_ranges_describe(&process->ranges, &process->dictionary, key, &names);
    *end = '\0';
    for (uint32_t i = 0; i < names.count; i++)
        end = stpcpy(stpcpy(end, i ? ";" : ""), names.texts[i]);
    return process->description;
}

static const char *letters(uint64_t *seed)
{
    static char text[12];

    for (size_t i = 0; i + 1 < sizeof(text); i++)
        text[i] = (char)('g' + random_below(seed, 20));
    return text;
}

TEST(only_the_numbers_that_keep_changing_are_folded)
{
    struct process process = {0};
    const char *format = "aten::conv2d, seq = %d, op_id = %d, sizes = [[64, %d]]";
    uint64_t first = push(&process, 0, format, 0, 0, 3);
    uint64_t layer = 0;
    uint64_t last = 0;

    assert_string_equal(launch(&process, first),
                        "aten::conv2d, seq = 0, op_id = 0, sizes = [[64, 3]]");
    for (int i = 1; i < 200000; i++) {
        layer = push(&process, 0, "layer%d", i % 384);
        last = push(&process, layer, format, i, i * 7, 3 + i % 2);
    }

    assert_string_equal(launch(&process, last),
                        "layer319;aten::conv2d, seq = *, op_id = *, sizes = [[64, 4]]");
    assert_string_equal(launch(&process, first),
                        "aten::conv2d, seq = *, op_id = *, sizes = [[64, 3]]");
    assert_string_equal(launch(&process, push(&process, 0, "aten::rare, seq = 5")),
                        "aten::rare, seq = *");
    assert_string_equal(launch(&process, push(&process, 0, "fc1 ResNet50")), "fc1 ResNet50");

    assert_in_range(gpu_dictionary_bytes(&process.dictionary), 1, 512U << 10);
    assert_false(process.ranges.has_cut || process.ranges.has_missed);
    finish(&process);
}

TEST(an_address_or_a_request_id_is_one_number)
{
    struct process process = {0};
    uint64_t seed = 1;

    for (int i = 0; i < 2000; i++)
        push(&process, 0, "copy 0x%x for request %08x1", random_below(&seed, 1U << 30) + 4096,
             random_below(&seed, 1U << 30));
    assert_string_equal(launch(&process, push(&process, 0, "copy 0xabcdef for request deadbee1")),
                        "copy * for request *");
    finish(&process);
}

TEST(a_slow_counter_around_many_fixed_names_is_folded_and_they_are_not)
{
    struct process process = {.now = SECOND};
    uint64_t last = 0;

    for (int step = 0; step < 100; step++, process.now += 100 * MILLISECOND) {
        uint64_t outer = push(&process, 0, "step %d", step);

        for (int i = 0; i < 1500; i++)
            last = push(&process, outer, "layers.%d.experts.%d", i / 50, i % 50);
    }

    assert_string_equal(launch(&process, last), "step *;layers.29.experts.49");
    assert_false(process.ranges.has_cut);
    finish(&process);
}

TEST(names_that_cannot_be_folded_are_rationed_and_their_outer_ranges_stay)
{
    struct process process = {.now = SECOND};
    uint64_t outer = push(&process, 0, "serve");
    uint64_t known = push(&process, outer, "decode");
    uint64_t seed = 1;
    uint64_t last = 0;

    for (int i = 0; i < 200000; i++)
        last = push(&process, push(&process, outer, "%s", letters(&seed)), "inner");

    assert_string_equal(launch(&process, last), "serve;?");
    assert_string_equal(launch(&process, known), "serve;decode");
    assert_in_range(process.dictionary.current.by_key.count, 60000, 100000);
    assert_true(process.ranges.has_cut);

    process.now += 60 * SECOND;
    assert_string_equal(launch(&process, push(&process, outer, "layer2")), "serve;layer2");
    finish(&process);
}

TEST(a_trace_keeps_every_number)
{
    struct process process = {{.keeps_numbers = true}};
    uint64_t last = 0;

    for (int i = 0; i < 100000; i++)
        last = push(&process, 0, "step %d", i);
    assert_string_equal(launch(&process, last), "step 99999");
    finish(&process);
}

TEST(a_range_that_is_not_known_is_marked_and_reported)
{
    struct process process = {0};
    uint64_t key = push(&process, 0, "forward");

    assert_string_equal(launch(&process, 0), "");
    gpu_dictionary_forget_ranges(&process.dictionary);
    assert_string_equal(launch(&process, key), "?");
    assert_true(process.ranges.has_missed);
    finish(&process);
}

RUN_TESTS(CASE(only_the_numbers_that_keep_changing_are_folded),
          CASE(an_address_or_a_request_id_is_one_number),
          CASE(a_slow_counter_around_many_fixed_names_is_folded_and_they_are_not),
          CASE(names_that_cannot_be_folded_are_rationed_and_their_outer_ranges_stay),
          CASE(a_trace_keeps_every_number), CASE(a_range_that_is_not_known_is_marked_and_reported))

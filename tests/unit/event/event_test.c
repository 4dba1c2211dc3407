#include "lib/event/set.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/event/pmu.h"
#include "lib/event/spelling.h"
#include "tests/unit/support/test.h"

/* As an AMD machine has it, with a field that is split in two. */
static const char *const files[][2] = {
    {"cpu", NULL},
    {"cpu/type", "4"},
    {"cpu/format", NULL},
    {"cpu/format/event", "config:0-7,32-35"},
    {"cpu/format/umask", "config:8-15"},
    {"cpu/format/inv", "config:23"},
    {"cpu/format/ldlat", "config1:0-15"},
    {"cpu/events", NULL},
    {"cpu/events/cpu-cycles", "event=0x76"},
    {"cpu/events/cpu-cycles.scale", "1"},
    {"power", NULL},
    {"power/type", "9"},
    {"power/cpumask", "0"},
};

static char devices[] = "/tmp/smolder-devices-XXXXXX";

__attribute__((constructor)) static void create_devices(void)
{
    if (!mkdtemp(devices))
        abort();
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = memory_format("%s/%s", devices, files[i][0]);
        AUTO_FCLOSE FILE *file = files[i][1] ? fopen(path, "we") : NULL;
        if (file ? fprintf(file, "%s\n", files[i][1]) < 0 : mkdir(path, 0700) != 0)
            abort();
    }
}

__attribute__((destructor)) static void remove_devices(void)
{
    for (size_t i = ARRAY_SIZE(files); i-- > 0;) {
        AUTO_FREE char *path = memory_format("%s/%s", devices, files[i][0]);
        remove(path);
    }
    remove(devices);
}

static struct event parse(const char *spec, const char *name, uint32_t type, uint64_t config)
{
    struct event event;

    assert_int_equal(event_parse(spec, devices, &event), 0);
    assert_string_equal(event.name, name);
    assert_int_equal(event.type, type);
    assert_int_equal(event.config[0], config);
    return event;
}

TEST(each_spelling_gives_the_kernels_numbers)
{
    parse("cycles", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    parse("cache-misses", "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES);
    parse("sw:page-faults", "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    parse("L1-icache-loads", "L1-icache-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1I);
    parse("dTLB-store-misses", "dTLB-store-misses", PERF_TYPE_HW_CACHE,
          PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
              PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
    parse("r003c", "r003c", PERF_TYPE_RAW, 0x3c);
    parse("cpu/cpu-cycles/", "cpu_cpu-cycles", 4, 0x76);
    parse("cpu/event=0x3c,umask=0x0/", "cpu_event_0x3c_umask_0x0", 4, 0x3c);
    parse("cpu/event=0x1c2,umask=3,inv,name=odd/", "odd", 4, 0x1008003c2);

    assert_int_equal(parse("cpu/ldlat=30/", "cpu_ldlat_30", 4, 0).config[1], 30);
    assert_int_equal(parse("instructions@1000", "instructions", 0, 1).period, 1000);
    assert_int_equal(parse("instructions@99hz", "instructions", 0, 1).frequency, 99);
    assert_true(parse("cycles:u@99Hz", "cycles_u", 0, 0).excludes_kernel);
    assert_true(parse("cpu/cpu-cycles/k", "cpu_cpu-cycles_k", 4, 0x76).excludes_user);
}

TEST(a_bad_spelling_says_which_kind_of_mistake_it_is)
{
    static const struct {
        const char *spec;
        int error;
    } cases[] = {
        {"", -EINVAL},
        {"cylces", -ENOENT},
        {"sw:cycles", -ENOENT},
        {"cycles@", -ERANGE},
        {"cycles@-1", -ERANGE},
        {"cycles@0hz", -ERANGE},
        {"cpu/nope/", -ENOENT},
        {"cpu/umask=0x100/", -EINVAL},
        {"cpu/event=1", -EINVAL},
        {"cpu//", -EINVAL},
        {"cpu/event=x/", -EINVAL},
        {"power/config=1/", -ENOTSUP},
        {"../cpu/", -EINVAL},
        {"r11112222333344445", -ENOENT},
        {":u", -EINVAL},
    };
    struct event event;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(event_parse(cases[i].spec, devices, &event), cases[i].error);
}

TEST(sysfs_lists_its_named_events)
{
    AUTO_BUFFER struct buffer names = {0};

    pmu_list(devices, &names);
    assert_int_equal(names.count, sizeof("cpu/cpu-cycles/"));
    assert_string_equal(names.items, "cpu/cpu-cycles/");
}

static int look_up(void *context, const char *spec)
{
    (void)context;
    if (strcmp(spec, "cpu/event=1,umask=2/") == 0)
        return 1;
    return strcmp(spec, "cache-misses") == 0 ? 0 : -ENOENT;
}

static double evaluate(const char *text)
{
    struct formula formula;
    int error = formula_parse(text, devices, look_up, NULL, &formula);

    return error ? error : formula_evaluate(&formula, (const double[]){6, 8});
}

TEST(a_formula_follows_arithmetic)
{
    assert_true(evaluate("100*cache-misses/cpu/event=1,umask=2/") == 75);
    assert_true(evaluate("cpu/event=1,umask=2//2 - 1 - cache-misses*(1+(2))") == -15);
    assert_true(isnan(evaluate("1/(cache-misses - 6)")));

    assert_true(evaluate("cycles/2") == -ENOENT);
    assert_true(evaluate("") == -EINVAL && evaluate("(1") == -EINVAL && evaluate("1)") == -EINVAL);
    assert_true(evaluate("1+") == -EINVAL && evaluate("1 2") == -EINVAL);
    assert_true(evaluate("1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1") == -EINVAL);
}

TEST(multiplexed_counts_are_scaled_and_a_starved_one_is_unknown)
{
    struct event_set set = {0};
    struct task_counts counts = {
        .events = {{1000, 400, 100}, {3000, 400, 200}, {0, 400, 0}, {7, 400, 400}}};

    assert_null(event_set_count_option(&set, "cycles,instructions,cache-misses,cache-references"));
    event_set_add_usual_ratios(&set);

    assert_int_equal(set.derived_count, 2);
    assert_string_equal(set.derived[0].name, "ipc");
    assert_true(event_set_derive(&set, 0, &counts) == 1.5);
    assert_false(event_count_is_known(counts.events[2]));
    assert_true(isnan(event_set_derive(&set, 1, &counts)));
}

TEST(a_quantile_is_within_a_bucket_of_the_truth)
{
    for (uint64_t unit = 40; unit < 2000000; unit = unit * 3 + 1) {
        struct histogram histogram = {.maximum = 1000 * unit};

        for (uint64_t i = 1; i <= 1000; i++)
            histogram.buckets[histogram_bucket(i * unit)]++;
        assert_in_range(histogram_quantile(&histogram, 0.5), 495 * unit, 505 * unit);
        assert_in_range(histogram_quantile(&histogram, 0.99), 985 * unit, 995 * unit);
        assert_int_equal(histogram_quantile(&histogram, 1), 1000 * unit);
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_SIZE - 1);
}

RUN_TESTS(CASE(each_spelling_gives_the_kernels_numbers),
          CASE(a_bad_spelling_says_which_kind_of_mistake_it_is), CASE(sysfs_lists_its_named_events),
          CASE(a_formula_follows_arithmetic),
          CASE(multiplexed_counts_are_scaled_and_a_starved_one_is_unknown),
          CASE(a_quantile_is_within_a_bucket_of_the_truth))

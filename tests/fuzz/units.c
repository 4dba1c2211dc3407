/* Numbers, durations, sizes, lists and moments, against the C library and their own printing. */
#include "lib/base/input/units.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/input/moment.h"
#include "tests/fuzz/support/harness.h"

#define NOW (1800000000 * SECOND)
#define LOWEST 2
#define HIGHEST 100000

static bool is_one_of(long double value, long double number, const uint64_t *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fabsl(number * units[i] - value) <= 4)
            return true;
    }
    return false;
}

static void check_amounts(const char *text)
{
    static const uint64_t times[] = {1,           1000,          MILLISECOND,   SECOND,
                                     60 * SECOND, 3600 * SECOND, 86400 * SECOND};
    static const uint64_t sizes[] = {1, 1ULL << 10, 1ULL << 20, 1ULL << 30, 1ULL << 40};
    uint64_t value;

    if (units_parse_number(text, LOWEST, UINT64_MAX, &value) == 0)
        REQUIRE(value >= LOWEST && value == strtoull(text, NULL, 10));
    if (units_parse_duration(text, LOWEST, UINT64_MAX, &value) == 0)
        REQUIRE(value >= LOWEST && is_one_of(value, strtold(text, NULL), times, ARRAY_SIZE(times)));
    if (units_parse_size(text, LOWEST, UINT64_MAX, &value) == 0)
        REQUIRE(value >= LOWEST && is_one_of(value, strtold(text, NULL), sizes, ARRAY_SIZE(sizes)));
}

static void check_list(const char *text)
{
    AUTO_VECTOR struct number_list list = {0};

    if (units_parse_list(text, LOWEST, HIGHEST, &list) == 0)
        REQUIRE(list.count > 0 && list.items[0] == strtoull(text, NULL, 10));

    REQUIRE(list.count <= NUMBER_LIST_LIMIT);
    vector_for_each(&list, member)
        REQUIRE(*member >= LOWEST && *member <= HIGHEST);
}

static void check_moment(const char *text)
{
    uint64_t moment;
    uint64_t again;

    if (!moment_parse(text, NOW, &moment))
        return;

    REQUIRE(moment <= INT64_MAX && moment_parse(moment_format(moment).text, NOW, &again));
    REQUIRE(again / MILLISECOND == moment / MILLISECOND || again == INT64_MAX);
}

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);

    check_amounts(text);
    check_list(text);
    check_moment(text);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("18446744073709551615", "1.5ms", "7d", "64MiB", "2,10,60-65", "now-15m",
                    "2026-03-01T03:12:00.25Z", "2262-04-11 23:47+01:00");
}

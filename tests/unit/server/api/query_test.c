#include "daemon/server/api/query.h"

#include "lib/base/clock.h"
#include "tests/unit/support/test.h"

struct parsed {
    struct query query;
    struct exchange exchange;
    bool is_accepted;
};

#define AUTO_PARSED CLEANUP(parsed_deinit)

static void parsed_deinit(struct parsed *parsed)
{
    profile_filter_deinit(&parsed->query.filter);
    vector_deinit(&parsed->exchange.parameters);
    vector_deinit(&parsed->exchange.body);
}

/* For a daemon that records cpu and offcpu. */
static struct parsed parse_as(struct query route, struct viewer viewer, const char *text)
{
    struct parsed parsed = {route, {.viewer = viewer}};
    struct capture_settings settings = {0};
    AUTO_FREE char *copy = memory_copy_string(text);

    parsed.query.format = format_by_name("pprof");
    profile_types_add_list(&settings.types, "cpu,offcpu");
    for (char *rest = *copy ? copy : NULL, *value; (value = strsep(&rest, "&"));) {
        const char *name = strsep(&value, "=");

        vector_push(&parsed.exchange.parameters, (struct parameter){name, value});
    }
    parsed.is_accepted = query_parse(&parsed.query, &settings, &parsed.exchange);
    return parsed;
}

static struct parsed parse(const char *text)
{
    return parse_as((struct query){0}, (struct viewer){.sees_all = true}, text);
}

TEST(no_parameters_ask_for_the_last_minute_of_cpu_time)
{
    AUTO_PARSED struct parsed parsed = parse("");
    const struct query *query = &parsed.query;

    assert_true(parsed.is_accepted && !query->duration && !query->past.has_begin);
    assert_true(query->types.count == 1 && profile_types_has(&query->types, "cpu"));
    assert_false(query_needs_cut(query) || query->filter.has_owner);
}

TEST(a_level_needs_a_cut_and_a_sum_of_memory_does_not)
{
    AUTO_PARSED struct parsed heap = parse("type=heap&from=-5m");
    AUTO_PARSED struct parsed alloc = parse("type=alloc&from=-5m");

    assert_true(heap.is_accepted && query_needs_cut(&heap.query));
    assert_true(alloc.is_accepted && !query_needs_cut(&alloc.query));
}

TEST(ranges_count_from_one_moment_and_end_now)
{
    AUTO_PARSED struct parsed parsed = parse("type=wall&from=-5m&base_from=-1h&base_to=-30m");
    const struct query *query = &parsed.query;

    assert_true(parsed.is_accepted && query_needs_cut(query));
    assert_int_equal(query->past.range.begin, query->now - 300 * SECOND);
    assert_int_equal(query->past.range.end, query->now);
    assert_int_equal(query->base.range.end - query->base.range.begin, 1800 * SECOND);
}

TEST(a_mistake_is_one_line_that_starts_with_its_parameter)
{
    static const char *const mistakes[] = {
        "seconds=3601",    "seconds=1&from=-1m", "hz=99",          "to=-1m",
        "from=-1m&to=-2m", "base_from=-1m",      "base_to=-1m",    "type=gpu",
        "type=cpu,offcpu", "format=\n\033",      "label=no-value", "secnods=1",
    };

    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
        AUTO_PARSED struct parsed parsed = parse(mistakes[i]);
        const char *line = buffer_text(&parsed.exchange.body);
        size_t length = strcspn(mistakes[i], "=");

        assert_true(!parsed.is_accepted && parsed.exchange.status == HTTP_BAD_REQUEST);
        assert_true(strncmp(line, mistakes[i], length) == 0 && line[length] == ':');
        assert_int_equal(strcspn(line, "\n\033"), parsed.exchange.body.count - 1);
    }
}

TEST(the_past_may_have_a_type_that_is_no_longer_recorded)
{
    AUTO_PARSED struct parsed parsed = parse("type=gpu&from=-1h");

    assert_true(parsed.is_accepted);
}

TEST(gos_route_ignores_what_it_does_not_know)
{
    struct query route = {.duration = 30 * SECOND, .is_lenient = true};
    AUTO_PARSED struct parsed future = parse_as(route, (struct viewer){0}, "debug=1&seconds=x");
    AUTO_PARSED struct parsed past = parse_as(route, (struct viewer){0}, "from=-1m");

    assert_true(future.is_accepted && future.query.duration == 30 * SECOND);
    assert_true(past.is_accepted && past.query.duration == 0);
}

TEST(no_parameter_widens_what_a_user_may_see)
{
    AUTO_PARSED struct parsed parsed =
        parse_as((struct query){0}, (struct viewer){.user = 1000}, "label=uid=0&pid=1");

    assert_true(parsed.is_accepted && parsed.query.filter.has_owner);
    assert_int_equal(parsed.query.filter.owner, 1000);
}

RUN_TESTS(CASE(no_parameters_ask_for_the_last_minute_of_cpu_time),
          CASE(a_level_needs_a_cut_and_a_sum_of_memory_does_not),
          CASE(ranges_count_from_one_moment_and_end_now),
          CASE(a_mistake_is_one_line_that_starts_with_its_parameter),
          CASE(the_past_may_have_a_type_that_is_no_longer_recorded),
          CASE(gos_route_ignores_what_it_does_not_know),
          CASE(no_parameter_widens_what_a_user_may_see))

#include "daemon/server/api/chart.h"

#include <jansson.h>

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "tests/unit/support/test.h"

#define BEGIN (1000 * SECOND)

/* Adds an outline of one second. With `is_read`, its levels were read at its end. */
static struct profile *add_outline(struct profile_list *outlines, bool is_read)
{
    struct profile *outline = profile_create();
    uint64_t end = BEGIN + (outlines->count + 1) * SECOND;

    profile_cover(outline, end - SECOND, end);
    profile_add_stream_at(outline, PROFILE_TYPE_HEAP, PROFILE_UNIT_BYTES, 0, is_read ? end : 0);
    vector_push(outlines, outline);
    return outline;
}

static void add_bytes(struct profile *outline, const char *type, const char *service,
                      uint64_t bytes)
{
    uint32_t stream = profile_add_stream(outline, type, PROFILE_UNIT_BYTES, 0);
    uint32_t labels = profile_add_label(outline, 0, "service", service);

    profile_add_total(outline, (struct profile_total){stream, 0, labels, .value = bytes});
}

/* A point lasts at least `joined` seconds. `expected` has single quotes for double ones. */
static void check(const struct profile_list *outlines, const char *type, uint64_t joined,
                  const char *key, const char *expected)
{
    struct query query = {.past.range = {BEGIN, BEGIN + 400 * joined * SECOND}};
    AUTO_BUFFER struct buffer output = {0};

    profile_types_add(&query.types, type);
    chart_write(&query, &(struct capture_settings){0}, outlines, "", &output);

    json_t *chart = json_loads(buffer_text(&output), 0, NULL);
    AUTO_FREE char *text = json_dumps(json_object_get(chart, key), JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(chart);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(text, expected);
}

TEST(joined_points_of_a_level_take_the_last_reading_and_those_of_a_sum_add_up)
{
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    for (uint64_t bytes = 10; bytes <= 40; bytes += 10) {
        struct profile *outline = add_outline(&outlines, true);

        add_bytes(outline, PROFILE_TYPE_HEAP, "app", bytes);
        add_bytes(outline, PROFILE_TYPE_ALLOC, "app", bytes);
    }

    check(&outlines, "heap", 2, "series", "[{'name':'app','values':[20,40]}]");
    check(&outlines, "heap", 2, "level", "true");
    check(&outlines, "alloc", 2, "series", "[{'name':'app','values':[30,70]}]");
    check(&outlines, "alloc", 2, "level", "false");
    check(&outlines, "alloc", 2, "services", "[{'name':'app','value':100}]");
}

TEST(a_point_with_no_reading_differs_from_a_reading_of_nothing)
{
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    add_bytes(add_outline(&outlines, true), PROFILE_TYPE_HEAP, "app", 10);
    add_outline(&outlines, false);
    add_outline(&outlines, true);
    add_bytes(add_outline(&outlines, true), PROFILE_TYPE_HEAP, "app", 5);
    add_outline(&outlines, false);

    check(&outlines, "heap", 1, "series", "[{'name':'app','values':[10,null,0,5,null]}]");
    check(&outlines, "heap", 2, "series", "[{'name':'app','values':[10,5,null]}]");
    check(&outlines, "heap", 1, "services", "[{'name':'app','value':5}]");
}

TEST(lists_rank_by_the_last_reading_and_series_by_the_highest)
{
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    for (size_t i = 0; i < 3; i++)
        add_bytes(add_outline(&outlines, true), PROFILE_TYPE_HEAP, "steady", 10);
    add_bytes(outlines.items[1], PROFILE_TYPE_HEAP, "killed", 25);
    add_bytes(outlines.items[2], PROFILE_TYPE_HEAP, "new", 15);

    check(&outlines, "heap", 1, "services",
          "[{'name':'new','value':15},{'name':'steady','value':10},{'name':'killed','value':0}]");
    check(&outlines, "heap", 1, "series",
          "[{'name':'killed','values':[0,25,0]},{'name':'new','values':[0,0,15]},"
          "{'name':'steady','values':[10,10,10]}]");
}

TEST(the_heap_of_an_ended_process_is_not_drawn_as_live)
{
    AUTO_PROFILE_LIST struct profile_list outlines = {0};
    struct profile *outline = add_outline(&outlines, true);

    add_bytes(outline, PROFILE_TYPE_HEAP, "app", 10);
    add_bytes(outline, PROFILE_TYPE_LAST_HEAP, "app", 500);

    check(&outlines, "heap", 1, "series", "[{'name':'app','values':[10]}]");
    check(&outlines, "last_heap", 1, "series", "[{'name':'app','values':[500]}]");
}

TEST(the_unit_is_the_streams_own)
{
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    add_bytes(add_outline(&outlines, true), "written", "app", 10);

    check(&outlines, "written", 1, "unit", "'bytes'");
    check(&outlines, "cpu", 1, "unit", "'nanoseconds'");
}

RUN_TESTS(CASE(joined_points_of_a_level_take_the_last_reading_and_those_of_a_sum_add_up),
          CASE(a_point_with_no_reading_differs_from_a_reading_of_nothing),
          CASE(lists_rank_by_the_last_reading_and_series_by_the_highest),
          CASE(the_heap_of_an_ended_process_is_not_drawn_as_live),
          CASE(the_unit_is_the_streams_own))

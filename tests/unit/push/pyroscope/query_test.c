#include "lib/base/clock.h"
#include "lib/push/pyroscope/query.h"
#include "tests/unit/support/test.h"

/* Spells which of the four parts are shown, or that the reply is not believed. */
static void check_reply(const char *text, const char *expected)
{
    struct push_part items[] = {
        {.type_id = "cpu", .service = "db", .time = 5000 * MILLISECOND + 7, .total = 30},
        {.type_id = "wall", .service = "web", .time = 5000 * MILLISECOND + 7, .total = 30},
        {.type_id = "cpu", .service = "web", .time = 5000 * MILLISECOND + 7, .total = 30},
        {.type_id = "cpu", .service = "web", .time = 5002 * MILLISECOND + 7, .total = 30},
    };
    struct push_parts parts = {.items = items, .count = ARRAY_SIZE(items)};
    json_auto_t *reply = json_loads(text, 0, NULL);
    bool is_shown[ARRAY_SIZE(items)] = {0};
    char spelled[ARRAY_SIZE(items) + 1] = {0};

    assert_non_null(reply);
    bool is_believed = query_read_series(reply, &parts, "cpu", is_shown);
    for (size_t i = 0; i < parts.count; i++)
        spelled[i] = is_shown[i] ? 'x' : '-';
    assert_string_equal(is_believed ? spelled : "foreign", expected);
}

/* The reply shows the first part, and one more point. */
static void check_point(const char *service, const char *time, const char *value,
                        const char *expected)
{
    AUTO_FREE char *text = memory_format("{\"series\": [{\"labels\": [{\"value\": \"db\"}],"
                                         "\"points\": [{\"timestamp\": \"5000\", \"value\": 30}]},"
                                         "{\"labels\": [{\"value\": \"%s\"}],"
                                         "\"points\": [{\"timestamp\": \"%s\", \"value\": %s}]}]}",
                                         service, time, value);

    check_reply(text, expected);
}

TEST(a_part_is_shown_by_its_whole_total_at_its_own_millisecond)
{
    check_point("web", "5000", "30", "x-x-");
    check_point("web", "5002", "3e1", "x--x");
    check_point("web", "5000", "60", "x-x-");

    check_point("web", "5001", "30", "x---");
    check_point("web", "5000", "15", "x---");
}

TEST(a_total_that_cannot_be_ours_spoils_the_whole_reply)
{
    check_point("web", "5000", "45", "foreign");
    check_point("web", "5000", "90", "foreign");
    check_point("mail", "5000", "30", "foreign");
    check_point("mail", "4990", "30", "x---");
}

TEST(a_point_that_makes_no_sense_shows_nothing)
{
    check_point("web", "5000", "0", "x---");
    check_point("web", "5000", "-30", "x---");
    check_point("web", "5000", "\"NaN\"", "x---");
    check_point("web", "soon", "30", "x---");
    check_reply("{}", "----");
    check_reply("{\"series\": [1, {}, {\"labels\": [], \"points\": []}]}", "----");
    check_reply("{\"series\": [{\"labels\": [{\"value\": \"web\"}], \"points\": 1}]}", "----");
}

RUN_TESTS(CASE(a_part_is_shown_by_its_whole_total_at_its_own_millisecond),
          CASE(a_total_that_cannot_be_ours_spoils_the_whole_reply),
          CASE(a_point_that_makes_no_sense_shows_nothing))

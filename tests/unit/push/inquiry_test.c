#include "lib/push/inquiry.h"
#include "tests/unit/support/test.h"

static bool shows(const char *text)
{
    struct series_part part = {.service = "web", .time = 5000 * MILLISECOND + 7, .total = 30};
    json_auto_t *reply = json_loads(text, 0, NULL);

    assert_non_null(reply);
    return inquiry_shows_part(reply, &part);
}

/* Another service, and an earlier point of this one, have the part's total. */
static bool shows_point(const char *service, const char *time, const char *value)
{
    AUTO_FREE char *text = memory_format(
        "{\"series\": ["
        "{\"labels\": [{\"value\": \"db\"}], \"points\": [{\"timestamp\": \"5000\", \"value\": "
        "30}]},"
        "{\"labels\": [{\"value\": \"%s\"}], \"points\": [{\"timestamp\": \"4998\", \"value\": 30},"
        "{\"timestamp\": \"%s\", \"value\": %s}]}]}",
        service, time, value);

    return shows(text);
}

TEST(a_part_is_shown_by_its_whole_total_at_its_own_millisecond)
{
    assert_true(shows_point("web", "5000", "30"));
    assert_true(shows_point("web", "5000", "3e1"));
    assert_true(shows_point("web", "5000", "60"));

    assert_false(shows_point("web2", "5000", "30"));
    assert_false(shows_point("web", "5001", "30"));
    assert_false(shows_point("web", "5000", "15"));
    assert_false(shows_point("web", "5000", "45"));
}

TEST(a_reply_that_makes_no_sense_shows_nothing)
{
    assert_false(shows_point("web", "5000", "0"));
    assert_false(shows_point("web", "5000", "-30"));
    assert_false(shows_point("web", "5000", "3e300"));
    assert_false(shows_point("web", "5000", "\"NaN\""));
    assert_false(shows_point("web", "soon", "30"));
    assert_false(shows("{}"));
    assert_false(shows("{\"series\": [1, {}, {\"labels\": [], \"points\": []}]}"));
    assert_false(shows("{\"series\": [{\"labels\": [{\"value\": \"web\"}], \"points\": 1}]}"));
}

RUN_TESTS(CASE(a_part_is_shown_by_its_whole_total_at_its_own_millisecond),
          CASE(a_reply_that_makes_no_sense_shows_nothing))

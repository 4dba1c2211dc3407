#include "lib/push/delivery.h"
#include "lib/push/pyroscope/pyroscope.h"
#include "lib/push/pyroscope/replies.h"
#include "tests/unit/support/test.h"

#define AUTO_DELIVERY CLEANUP(delivery_deinit)

/* Each part's body and service is one letter, so a request reads as a word. */
static void begin_window(struct delivery *delivery, size_t count, size_t part_size,
                         size_t settled_count)
{
    struct push_parts parts = {0};

    for (size_t i = 0; i < count; i++) {
        char letter = (char)('a' + i % 26);
        struct push_part part = {
            .size = part_size, .service = memory_format("%c", letter), .identity = i};

        vector_push(&part.body, letter);
        vector_push(&parts, part);
    }
    delivery_end(delivery);
    delivery_begin(delivery, &pyroscope_exporter, parts, settled_count);
}

static struct delivery_result exchange(struct delivery *delivery, const char *expected, long status,
                                       const char *words)
{
    AUTO_BUFFER struct buffer body = {0};

    delivery_next(delivery, &body);
    if (expected)
        assert_string_equal(buffer_text(&body), expected);

    struct push_answer answer = {.status = status, .body = words, .words = words};
    replies_classify_push(&answer);
    return delivery_settle(delivery, &answer);
}

TEST(a_request_is_bounded_in_parts_and_in_bytes)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 600, 100, 0);
    assert_int_equal(exchange(&delivery, NULL, 200, "").accepted, 256);
    assert_int_equal(exchange(&delivery, NULL, 200, "").accepted, 256);
    assert_int_equal(exchange(&delivery, NULL, 200, "").accepted, 88);
    assert_true(delivery_is_done(&delivery));

    begin_window(&delivery, 4, 400000, 1);
    exchange(&delivery, "bc", 200, "");
    exchange(&delivery, "d", 200, "");
    begin_window(&delivery, 2, 3000000, 0);
    exchange(&delivery, "a", 200, "");
    assert_false(delivery_is_done(&delivery));
}

TEST(a_part_is_dropped_only_when_it_is_refused_alone)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 6, 1, 0);
    struct delivery_result result = exchange(&delivery, "abcdef", 400, "{service_name=\"b\"}");
    assert_int_equal(result.accepted + result.rejected, 0);

    /* The hint was wrong, and the next error has none. */
    assert_int_equal(exchange(&delivery, "acd", 200, "").accepted, 3);
    assert_int_equal(delivery.settled_count, 1);
    assert_int_equal(exchange(&delivery, "b", 200, "").accepted, 1);
    assert_int_equal(exchange(&delivery, "ef", 400, "").rejected, 0);
    assert_int_equal(exchange(&delivery, "e", 400, "").rejected, 1);
    assert_int_equal(exchange(&delivery, "f", 200, "").accepted, 1);
    assert_true(delivery_is_done(&delivery));
}

TEST(a_refused_series_goes_alone_until_it_is_accepted)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 1, 1, 0);
    exchange(&delivery, "a", 400, "");
    for (long status = 400; status >= 200; status -= 200) {
        begin_window(&delivery, 3, 1, 0);
        exchange(&delivery, "a", status, "");
        exchange(&delivery, "bc", 200, "");
    }
    begin_window(&delivery, 3, 1, 0);
    exchange(&delivery, "abc", 200, "");
}

TEST(batches_return_soon_after_everything_was_refused)
{
    AUTO_DELIVERY struct delivery delivery = {0};
    int requests = 0;

    for (begin_window(&delivery, 200, 1, 0); !delivery_is_done(&delivery); requests++)
        exchange(&delivery, NULL, 400, "");
    assert_in_range(requests, 200, 208);

    begin_window(&delivery, 200, 1, 0);
    exchange(&delivery, "a", 200, "");
    exchange(&delivery, "b", 200, "");
    assert_int_equal(exchange(&delivery, NULL, 200, "").accepted, 198);
}

TEST(internal_errors_drop_only_a_part_that_has_had_ten_by_itself)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 4, 1, 0);
    exchange(&delivery, "abcd", 500, "");
    exchange(&delivery, "ab", 500, "");
    for (int i = 0; i < 9; i++)
        assert_int_equal(exchange(&delivery, "a", 500, "").outcome, PUSH_FAILED);
    assert_int_equal(exchange(&delivery, "a", 500, "").rejected, 1);
    assert_int_equal(exchange(&delivery, "b", 500, "").rejected, 0);
    exchange(&delivery, "b", 200, "");
    exchange(&delivery, "cd", 200, "");
}

TEST(an_outage_or_a_rate_limit_drops_nothing)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 2, 1, 0);
    for (int i = 0; i < 100; i++)
        assert_int_equal(exchange(&delivery, "ab", 503, "").outcome, PUSH_FAILED);
    for (int i = 0; i < 100; i++)
        exchange(&delivery, "ab", 500, "at least 1 live replicas required, could only find 0");
    for (int i = 0; i < 100; i++)
        exchange(&delivery, "ab", 500,
                 "rpc error: code = Unavailable desc = service is unavailable");
    for (int i = 0; i < 100; i++)
        assert_int_equal(exchange(&delivery, i ? "a" : "ab", 429, "").outcome, PUSH_FAILED);
}

TEST(only_an_answer_that_may_have_left_something_stored_calls_for_an_inquiry)
{
    static const struct {
        long status;
        size_t count;
        bool was_sent, must_ask;
    } cases[] = {
        {0, 2, false, false}, {0, 1, true, true},    {401, 2, true, false}, {404, 2, true, false},
        {400, 2, true, true}, {413, 2, true, false}, {429, 2, true, true},  {429, 1, true, false},
        {408, 1, true, true}, {502, 1, true, true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_DELIVERY struct delivery delivery = {0};
        AUTO_BUFFER struct buffer body = {0};
        struct push_answer answer = {PUSH_FAILED, cases[i].status, cases[i].was_sent, .body = "",
                                     .words = ""};

        begin_window(&delivery, cases[i].count, 1, 0);
        delivery_next(&delivery, &body);
        replies_classify_push(&answer);
        delivery_settle(&delivery, &answer);
        assert_int_equal(delivery.must_ask, cases[i].must_ask);
    }
}

TEST(a_part_that_was_found_is_not_sent_and_the_others_stay_in_doubt)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 4, 1, 0);
    exchange(&delivery, "abcd", 503, "");
    assert_int_equal(delivery_settle_stored(&delivery, (bool[]){true, false, true, false}), 2);
    assert_int_equal(delivery.settled_count, 1);

    delivery_stop_asking(&delivery, true);
    assert_false(delivery.must_ask);
    exchange(&delivery, "bd", 401, "");
    assert_true(delivery.must_ask);

    delivery_stop_asking(&delivery, true);
    assert_int_equal(exchange(&delivery, "bd", 200, "").unchecked, 0);
    assert_true(delivery_is_done(&delivery));
}

TEST(only_parts_in_doubt_count_as_unchecked)
{
    AUTO_DELIVERY struct delivery delivery = {0};

    begin_window(&delivery, 3, 1, 1);
    delivery_doubt_all(&delivery);
    assert_true(delivery.must_ask);
    delivery_stop_asking(&delivery, false);
    assert_int_equal(exchange(&delivery, "bc", 200, "").unchecked, 2);

    begin_window(&delivery, 3, 1, 0);
    assert_false(delivery.must_ask);
    assert_int_equal(exchange(&delivery, "abc", 200, "").unchecked, 0);
}

RUN_TESTS(CASE(a_request_is_bounded_in_parts_and_in_bytes),
          CASE(a_part_is_dropped_only_when_it_is_refused_alone),
          CASE(a_refused_series_goes_alone_until_it_is_accepted),
          CASE(batches_return_soon_after_everything_was_refused),
          CASE(internal_errors_drop_only_a_part_that_has_had_ten_by_itself),
          CASE(an_outage_or_a_rate_limit_drops_nothing),
          CASE(only_an_answer_that_may_have_left_something_stored_calls_for_an_inquiry),
          CASE(a_part_that_was_found_is_not_sent_and_the_others_stay_in_doubt),
          CASE(only_parts_in_doubt_count_as_unchecked))

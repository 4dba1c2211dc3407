#include "lib/format/input.h"
#include "lib/push/pyroscope/push.pb-c.h"
#include "lib/push/pyroscope/series.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

#define AUTO_PLAN CLEANUP(series_plan_deinit)
#define AUTO_PARTS CLEANUP(push_parts_deinit)

static void add_process(struct profile *window, const char *service, const char *rank)
{
    uint32_t frame = profile_add_named_frame(window, FRAME_NATIVE, "main");
    uint32_t labels = profile_add_label(window, 0, "service", service);

    labels = profile_add_number_label(window, labels, "uid", 1000);
    labels = profile_add_label(window, labels, "rank", rank);
    profile_add_total(window, (struct profile_total){1, profile_add_stack(window, 0, frame), labels,
                                                     .count = 1, .value = 1});
}

/* Pushes two services that were recorded with these ranks, now that every one's rank is 9. */
static void check_first_series(const char *first, const char *second, const char *expected)
{
    AUTO_PROFILE struct profile *window = test_profile_create();
    AUTO_PLAN struct series_plan plan = {0};
    AUTO_PARTS struct push_parts parts = {0};
    AUTO_BUFFER struct buffer text = {0};

    add_process(window, "a", first);
    add_process(window, "b", second);
    series_plan_add(&plan, "rank", "9");
    series_build(&plan, profile_seal(window), &parts);

    Push__Request *request = push__request__unpack(NULL, parts.items[0].body.count,
                                                   (uint8_t *)parts.items[0].body.items);
    for (size_t i = 2; i < request->series[0]->n_labels; i++) {
        const Push__Label *label = request->series[0]->labels[i];
        buffer_format(&text, "%s=%s ", label->name, label->value);
    }
    push__request__free_unpacked(request, NULL);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(a_series_gets_a_label_only_if_the_whole_window_was_recorded_with_it)
{
    check_first_series("3", "3", "service_name=a rank=3 ");
    check_first_series("3", "4", "service_name=a ");
    check_first_series("", "4", "service_name=a ");
    check_first_series("", "", "service_name=a ");
}

TEST(the_series_of_one_service_go_together)
{
    AUTO_PROFILE struct profile *window = test_profile_create();
    AUTO_PARTS struct push_parts parts = {0};
    uint32_t waits = profile_add_stream(window, PROFILE_TYPE_OFFCPU, PROFILE_UNIT_TIME, 1);

    add_process(window, "a", "");
    add_process(window, "b", "");
    for (size_t i = 1; i <= 2; i++) {
        struct profile_total total = window->totals.items[i];

        total.stream = waits;
        profile_add_total(window, total);
    }

    series_build(&(struct series_plan){0}, profile_seal(window), &parts);
    assert_int_equal(parts.count, 4);
    for (size_t i = 0; i < parts.count; i++)
        assert_string_equal(parts.items[i].service, i < 2 ? "a" : "b");
}

static void add_memory(struct profile *window, const char *type, const char *service,
                       const char *function, uint64_t blocks, uint64_t bytes)
{
    uint32_t frame = profile_add_named_frame(window, FRAME_NATIVE, function);

    profile_add_total(
        window, (struct profile_total){profile_add_stream(window, type, PROFILE_UNIT_BYTES, 0),
                                       profile_add_stack(window, 0, frame),
                                       profile_add_label(window, 0, "service", service),
                                       .count = blocks, .value = bytes});
}

TEST(many_small_blocks_do_not_take_a_busy_services_name)
{
    AUTO_PROFILE struct profile *window = test_profile_create();
    AUTO_PARTS struct push_parts parts = {0};

    for (int i = 0; i < 10; i++)
        add_process(window, "busy", "");
    add_memory(window, PROFILE_TYPE_ALLOC, "idle", "main", 1000000, 8000000);
    add_memory(window, PROFILE_TYPE_LAST_HEAP, "busy", "main", 1, 8);

    series_build(&(struct series_plan){.service_limit = 1}, profile_seal(window), &parts);
    assert_int_equal(parts.count, 3);
    assert_string_equal(parts.items[0].type_id, "memory:alloc_objects:count:space:bytes");
    assert_string_equal(parts.items[0].service, "[other]");
    assert_int_equal(parts.items[0].time, parts.items[1].time);
    assert_string_equal(parts.items[2].service, "busy");
}

TEST(a_heap_that_is_too_large_for_one_part_keeps_its_largest_stacks)
{
    AUTO_PROFILE struct profile *window = profile_create();
    AUTO_PARTS struct push_parts parts = {0};
    CLEANUP(input_deinit) struct input input = {0};

    for (unsigned i = 0; i < 15002; i++) {
        AUTO_FREE char *function = memory_format("f%u", i);

        add_memory(window, PROFILE_TYPE_HEAP, "app", function, 1, i % 10000 ? 100 : 3);
    }
    series_build(&(struct series_plan){0}, profile_seal(window), &parts);
    assert_int_equal(parts.count, 2);

    Push__Request *request = push__request__unpack(NULL, parts.items[1].body.count,
                                                   (uint8_t *)parts.items[1].body.items);
    ProtobufCBinaryData raw = request->series[0]->samples[0]->raw_profile;
    AUTO_PROFILE struct profile *sent = input_read(&input, cursor_over(raw.data, raw.len));
    push__request__free_unpacked(request, NULL);

    AUTO_FREE char *folded = test_profile_format(sent, "folded");
    assert_non_null(strstr(folded, "[lost: profile full] 6\n"));
    assert_int_equal(test_profile_total(sent), 1500006);
}

TEST(a_plan_that_was_stored_is_read_as_it_was)
{
    static const char stored[] =
        "{\"labels\":[{\"key\":\"a-b\",\"value\":\"x\\n\\\"\"},{\"key\":\"a.b\"}],"
        "\"wall\":true,\"by_type\":true,\"services\":7}";
    AUTO_PLAN struct series_plan plan = {0};

    assert_int_equal(
        series_plan_parse(&plan, "{\"labels\":[{\"key\":\"a\"},1],\"wall\":true,\"services\":7}"),
        -EBADMSG);
    assert_int_equal(series_plan_parse(&plan, "{\"labels\":["), -EBADMSG);
    assert_int_equal(series_plan_parse(&plan, stored), 0);
    assert_string_equal(plan.labels.items[1].name, "a_b_2");

    AUTO_FREE char *text = series_plan_format(&plan);
    assert_string_equal(text, stored);
}

RUN_TESTS(CASE(a_series_gets_a_label_only_if_the_whole_window_was_recorded_with_it),
          CASE(the_series_of_one_service_go_together),
          CASE(many_small_blocks_do_not_take_a_busy_services_name),
          CASE(a_heap_that_is_too_large_for_one_part_keeps_its_largest_stacks),
          CASE(a_plan_that_was_stored_is_read_as_it_was))

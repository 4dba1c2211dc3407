#include "daemon/server/feed/services.h"

#include "lib/profile/builder.h"
#include "tests/unit/support/test.h"

/* The service called N holds N bytes, from 1 up to `count`. With no time, there is no reading. */
static void add_reading(struct services *services, uint64_t time, uint32_t count)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    uint32_t stream = profile_add_stream_at(profile, PROFILE_TYPE_RSS, PROFILE_UNIT_BYTES, 0, time);
    struct process_count_list counts = {0};

    for (uint32_t number = 1; number <= count; number++) {
        AUTO_FREE char *name = memory_format("%u", number);
        uint32_t labels = profile_add_label(profile, 0, "service", name);

        profile_add_total(profile, (struct profile_total){stream, 0, labels, .value = number});
    }
    services_add(services,
                 &(struct capture_slice){.profile = profile_seal(profile), .counts = &counts});
}

static bool has_line(const struct services *services, const char *end)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *line = memory_format("\nsmolder_service_resident_bytes{service=%s", end);

    services_write_resident_metrics(services, &text);
    return strstr(buffer_text(&text), line);
}

TEST(a_reading_of_resident_memory_lasts_until_the_next)
{
    CLEANUP(services_deinit) struct services services = {0};

    add_reading(&services, 1, 2);
    add_reading(&services, 0, 0);
    assert_true(has_line(&services, "\"2\"} 2\n"));

    add_reading(&services, 2, 1);
    assert_true(has_line(&services, "\"1\"} 1\n"));
    assert_false(has_line(&services, "\"2\""));
}

TEST(the_smallest_of_too_many_services_share_one_series)
{
    CLEANUP(services_deinit) struct services services = {0};

    add_reading(&services, 1, 260);
    assert_true(has_line(&services, "\"5\"} 5\n"));
    assert_false(has_line(&services, "\"4\""));
    assert_true(has_line(&services, "\"[other]\"} 10\n"));
}

RUN_TESTS(CASE(a_reading_of_resident_memory_lasts_until_the_next),
          CASE(the_smallest_of_too_many_services_share_one_series))

/* The parameters of a request for a profile, as they are once HTTP has unescaped them. */
#include "daemon/server/api/query.h"

#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "tests/fuzz/support/harness.h"

static void check_accepted(const struct query *query)
{
    REQUIRE(query->types.count > 0 && query->format);
    REQUIRE(query->rate <= SAMPLE_RATE_LIMIT && (query->duration > 0 || query->rate == 0));
    REQUIRE(query->duration <= 3600 * SECOND && !(query->duration && query->past.has_begin));
    REQUIRE(!query->past.has_begin || query->past.range.begin < query->past.range.end);
    REQUIRE(!query->base.has_begin || query->base.range.begin < query->base.range.end);
}

/* The reply quotes the request, which must not add a line to it. */
static void check_refused(struct exchange *exchange)
{
    const char *reply = buffer_text(&exchange->body);

    REQUIRE(exchange->status == HTTP_BAD_REQUEST && exchange->body.count > 1);
    REQUIRE(strcspn(reply, "\r\n\033") == exchange->body.count - 1);
}

void fuzz_one(struct cursor input)
{
    static struct capture_settings settings;
    AUTO_FREE char *text = fuzz_text(input);
    struct exchange exchange = {0};
    struct query query = {.format = format_by_name("pprof"), .is_lenient = input.left % 2};

    profile_types_add(&settings.types, PROFILE_TYPE_WALL);
    for (char *rest = text, *value; (value = strsep(&rest, "&"));) {
        const char *name = strsep(&value, "=");

        vector_push(&exchange.parameters, (struct parameter){name, value ? value : ""});
    }

    if (query_parse(&query, &settings, &exchange))
        check_accepted(&query);
    else
        check_refused(&exchange);

    profile_filter_deinit(&query.filter);
    vector_deinit(&exchange.parameters);
    vector_deinit(&exchange.body);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("type=cpu,offcpu&format=html&seconds=5&hz=99&frames=python&kernel_threads=1",
                    "from=now-1h&to=-5m&base_from=1000&base_to=2001-01-01T00:00Z&normalize=1",
                    "pid=1,5-7&comm=work&label=a=b");
}

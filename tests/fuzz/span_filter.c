/* A filter on spans, such as "latency>1ms". It must treat its own value as its operator says. */
#include "lib/trace/analysis/span_fields.h"
#include "tests/fuzz/support/harness.h"

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    struct span_filter filter = {0};

    if (span_filter_parse(text, &filter))
        return;

    REQUIRE(filter.field.kind <= SPAN_ARGUMENT);
    REQUIRE(fuzz_lies_within(cursor_over(filter.text, strlen(filter.text)),
                             cursor_over(text, strlen(text))));
    REQUIRE(!span_filter_accepts(&filter, (struct span_value){0}));
    if (!filter.is_number || filter.seeks_part)
        return;

    for (int step = -1; step <= 1; step++) {
        struct span_value value = {true, .number = filter.number + step};

        REQUIRE(span_filter_accepts(&filter, value) == filter.passes[step + 1]);
    }
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("latency>1.5ms", "pid != 7", "name~work", "args.size<=0x10", "ret=-1");
}

#include "lib/trace/chunk.h"

#include "tests/unit/support/test.h"

/* The last event is the mark, which stands for every one from `kept` on. Each has its own time. */
static void check_mark(const struct trace_chunk *chunk, uint64_t offered)
{
    uint64_t kept = chunk->events.count - 1;
    const struct trace_event *mark = &chunk->events.items[kept];
    struct cursor reason = trace_chunk_data(chunk, mark);

    assert_int_equal(mark->kind, TRACE_LOST);
    assert_int_equal(mark->time, kept);
    assert_int_equal(mark->time + mark->duration, offered - 1);
    assert_int_equal(mark->value, offered - kept);
    assert_string_equal(cursor_string(&reason), "profile full");
}

TEST(what_passes_either_limit_is_marked_with_its_reason)
{
    static const char data[124];
    static const size_t sizes[] = {0, sizeof(data)};
    uint64_t offered = TRACE_CHUNK_EVENT_LIMIT + 10;

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        CLEANUP(trace_chunk_deinit) struct trace_chunk chunk = {0};
        struct trace_overflow overflow = {0};

        for (uint64_t time = 0; time < offered; time++)
            trace_chunk_offer(&chunk, &overflow, &(struct trace_event){time}, data, sizes[i]);
        trace_chunk_mark(&chunk, overflow, "profile full");
        check_mark(&chunk, offered);
    }
}

RUN_TESTS(CASE(what_passes_either_limit_is_marked_with_its_reason))

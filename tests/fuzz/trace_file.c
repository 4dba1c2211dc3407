/* A trace file. Each stretch must refer only to what it has, and survive being stored again. */
#include "lib/trace/arguments.h"
#include "lib/trace/file/event_codec.h"
#include "lib/trace/file/layout.h"
#include "lib/trace/file/profile_codec.h"
#include "lib/trace/file/reader.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"
#include "tests/fuzz/support/traces.h"

static void check_event(const struct trace_header *header, const struct trace_stretch *stretch,
                        const struct trace_event *event)
{
    struct cursor data = trace_chunk_data(&stretch->chunk, event);

    REQUIRE(event->kind < TRACE_KIND_COUNT && event->total < stretch->profile->totals.count);
    REQUIRE(event->time < TRACE_TIME_LIMIT && !data.failed);
    REQUIRE(event == stretch->chunk.events.items || event[-1].time <= event->time);
    if (event->kind < TRACE_PROBE || event->kind > TRACE_SPAN_END)
        return;

    REQUIRE(event->detail < header->probes.count);
    for (struct trace_argument argument; trace_argument_next(&data, &argument);)
        REQUIRE(argument.type < TRACE_ARGUMENT_TYPE_COUNT && argument.name && argument.text);
}

static void check_round_trip(const struct trace_stretch *stretch)
{
    AUTO_BUFFER struct buffer stored = {0};
    struct trace_chunk chunk = {0};
    uint64_t unknown = 0;

    trace_profile_encode(stretch->profile, &stored);
    trace_events_encode(&stretch->chunk, stretch->begin, &stored);

    struct cursor bytes = fuzz_bytes_of(&stored);
    AUTO_PROFILE struct profile *profile = trace_profile_decode(&bytes, &unknown);
    REQUIRE(profile && unknown == 0 && profile->totals.count == stretch->profile->totals.count);
    REQUIRE(fuzz_profile_total(profile, 0) == fuzz_profile_total(stretch->profile, 0));
    REQUIRE(trace_events_decode(&bytes, stretch->begin, &chunk) && bytes.left == 0);
    REQUIRE(chunk.events.count == stretch->chunk.events.count);

    for (size_t i = 0; i < chunk.events.count; i++) {
        struct trace_event event = chunk.events.items[i];
        const struct trace_event *original = &stretch->chunk.events.items[i];

        REQUIRE(trace_chunk_data(&chunk, &event).left ==
                trace_chunk_data(&stretch->chunk, original).left);
        event.data = original->data;
        REQUIRE(memcmp(&event, original, sizeof(event)) == 0);
    }
    trace_chunk_deinit(&chunk);
}

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = fuzz_trace_file(input);
    AUTO_TRACE_READER struct trace_reader *reader = NULL;

    if (trace_reader_create(file, &reader))
        return;

    for (const struct trace_stretch *stretch; (stretch = trace_reader_next(reader));) {
        REQUIRE(stretch->begin <= stretch->end && stretch->end < TRACE_TIME_LIMIT);
        fuzz_check_profile(stretch->profile);
        vector_for_each(&stretch->chunk.events, event)
            check_event(trace_reader_header(reader), stretch, event);
        check_round_trip(stretch);
    }

    const struct trace_progress *progress = trace_reader_progress(reader);
    REQUIRE(progress->ending && (progress->ending == TRACE_ENDING_WHOLE) == !progress->error);
}

void fuzz_make_seeds(void)
{
    fuzz_seed_traces();
}

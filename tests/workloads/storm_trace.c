/*
 * storm_trace SECONDS: writes a made-up trace to standard output. Sixteen threads on four CPUs wake
 * one another at 200,000 switches a second, and are sampled and serve requests meanwhile.
 */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/trace/arguments.h"
#include "lib/trace/file/writer.h"

#define CPU_COUNT 4
#define THREADS_PER_CPU 4
#define PID 1000
#define CHUNK_LENGTH (250 * MILLISECOND)
#define SWITCHES_PER_CHUNK 50000
#define SWITCHES_PER_SAMPLE 50
#define SWITCHES_PER_REQUEST 100
#define STACK_COUNT 100
#define STACK_DEPTH 20

static struct profile *make_profile(void)
{
    struct profile *profile = profile_create();
    uint32_t stream = profile_add_stream(profile, PROFILE_TYPE_CPU, PROFILE_UNIT_TIME, 0);
    uint64_t count = SWITCHES_PER_CHUNK / SWITCHES_PER_SAMPLE / STACK_COUNT;

    for (unsigned i = 0; i < STACK_COUNT; i++) {
        uint32_t stack = 0;

        for (unsigned depth = 0; depth < STACK_DEPTH; depth++) {
            AUTO_FREE char *name = memory_format("function_%u_%u", depth, i * depth / 19);

            stack = profile_add_stack(profile, stack,
                                      profile_add_named_frame(profile, FRAME_NATIVE, name));
        }
        profile_add_total(
            profile, (struct profile_total){stream, stack, .count = count, count * MILLISECOND});
    }
    return profile;
}

static void add_switch(struct trace_chunk *chunk, uint64_t time, uint32_t number)
{
    static uint32_t places[CPU_COUNT];
    uint16_t cpu = number % CPU_COUNT;
    struct trace_event base = {time, .pid = PID, PID + cpu * THREADS_PER_CPU + places[cpu],
                               .cpu = cpu};
    struct trace_event event = base;
    AUTO_BUFFER struct buffer data = {0};

    if (number % SWITCHES_PER_REQUEST == 0) {
        trace_argument_append(&data, &(struct trace_argument){TRACE_ARGUMENT_UNSIGNED, "id", time});
        event.kind = TRACE_SPAN_BEGIN;
        trace_chunk_add(chunk, event, data.items, data.count);
        event.kind = TRACE_SPAN_END;
        event.time += 500;
        trace_chunk_add(chunk, event, NULL, 0);
    }
    if (number % SWITCHES_PER_SAMPLE == 0) {
        event.kind = TRACE_SAMPLE;
        event.value = MILLISECOND;
        event.total = 1 + number / SWITCHES_PER_SAMPLE % STACK_COUNT;
        trace_chunk_add(chunk, event, NULL, 0);
    }

    places[cpu] = (places[cpu] + 1 + (uint32_t)lrand48() % (THREADS_PER_CPU - 1)) % THREADS_PER_CPU;
    uint32_t next = PID + cpu * THREADS_PER_CPU + places[cpu];
    struct trace_event events[] = {
        {time + 500 + (uint64_t)lrand48() % 1000, .link = trace_link(PID, base.tid), PID, next,
         .cpu = cpu, TRACE_WAKEUP},
        {time + 1500 + (uint64_t)lrand48() % 1000, .pid = PID, base.tid,
         .detail = TRACE_REASON_SLEEP, cpu, TRACE_SWITCH_OUT},
        {time + 2500 + (uint64_t)lrand48() % 1000, .pid = PID, next, .cpu = cpu, TRACE_SWITCH_IN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        trace_chunk_add(chunk, events[i], NULL, 0);
}

int main(int count, char **arguments)
{
    struct trace_probe probe = {"uspan:serve (arg:0/name(id))", "serve {id}", ""};
    struct trace_header header = {SECOND, SECOND, "", "", "", .probes = {&probe, 1}};
    uint64_t end = SECOND + (count > 1 ? strtoull(arguments[1], NULL, 10) : 1) * SECOND;
    AUTO_PROFILE struct profile *profile = make_profile();
    struct trace_chunk chunk = {0};
    struct trace_writer *writer = NULL;
    uint64_t writing_time = 0;

    int error = trace_writer_create(STDOUT_FILENO, &header, &writer);
    for (uint64_t begin = SECOND; begin < end && !error; begin += CHUNK_LENGTH) {
        trace_chunk_clear(&chunk);
        for (uint32_t i = 0; i < SWITCHES_PER_CHUNK; i++)
            add_switch(&chunk, begin + i * CHUNK_LENGTH / SWITCHES_PER_CHUNK, i);

        uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        error = trace_writer_add(writer, begin, begin + CHUNK_LENGTH, &chunk, profile);
        writing_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    }

    fprintf(stderr, "%" PRIu64 " ns in the writer\n", writing_time);
    error = error ? error : trace_writer_finish(writer);
    trace_writer_destroy(writer);
    trace_chunk_deinit(&chunk);
    return error != 0;
}

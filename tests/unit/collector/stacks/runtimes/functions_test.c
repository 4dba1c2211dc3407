/* The decoder is the inspector's own code, which each test runs by hand at the socket's other end.
 */
#include "daemon/collector/stacks/runtimes/functions.h"

#include <sys/socket.h>

#include "daemon/inspector/decoding.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"
#include "lib/runtime/python/state.h"
#include "tests/unit/support/fake_map.h"
#include "tests/unit/support/test.h"

#define FIRST_LINE 10

struct bench {
    struct functions functions;
    struct incidents incidents;
    struct profile *profile;
    int decoder;
};

#define AUTO_BENCH CLEANUP(close_bench) struct bench

static int start_decoder(void *context)
{
    struct bench *bench = context;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    cleanup_descriptor(&bench->decoder);
    bench->decoder = ends[0];
    return ends[1];
}

static void open_bench(struct bench *bench)
{
    *bench = (struct bench){.profile = profile_create(), .decoder = -1};
    functions_init(&bench->functions, fake_map_create(8, 1, 8), &bench->incidents, start_decoder,
                   bench);
}

static void close_bench(struct bench *bench)
{
    functions_deinit(&bench->functions);
    assert_int_equal(bench->functions.sizes.total, 0);
    profile_release(bench->profile);
    cleanup_descriptor(&bench->decoder);
    fake_maps_reset();
}

/* Each instruction is a line below the last. */
static void add(struct bench *bench, uint64_t key, uint64_t tenant, const char *name,
                size_t instruction_count)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct python_code code = {
        FIRST_LINE, 10, true, 2 * instruction_count, {(uint32_t)strlen(name), 1}, {1, 1, "f"}};
    struct function_record record = {0, key, tenant, RUNTIME_PYTHON,
                                     (uint32_t)(sizeof(code) + code.line_table_size)};

    memcpy(code.name.characters, name, code.name.size);
    buffer_append_value(&bytes, record);
    buffer_append_value(&bytes, code);
    for (size_t i = 0; i < instruction_count; i++)
        buffer_append(&bytes, "\2\1", 2);

    struct cursor cursor = cursor_over(bytes.items, bytes.count);
    functions_add(&bench->functions, &cursor, SECOND);
    assert_int_equal(cursor.left, 0);
}

/* A new decoder is started only a moment after the last. */
static void await_job(struct bench *bench, struct message *job)
{
    for (functions_advance(&bench->functions); !bench->functions.is_job_sent;
         functions_advance(&bench->functions))
        usleep(1000);
    assert_int_equal(channel_receive(bench->decoder, FOREVER, job), 0);
}

static void decode(struct bench *bench)
{
    AUTO_MESSAGE struct message job = {0};

    await_job(bench, &job);
    assert_int_equal(decoding_serve(bench->decoder, &job), 0);
    assert_true(inspector_client_receive(&bench->functions.decoder));
}

static void spoil_job(struct bench *bench)
{
    AUTO_MESSAGE struct message job = {0};

    await_job(bench, &job);
    channel_send(bench->decoder, INSPECTOR_DECODE,
                 &(struct decoded_function){1, .line_count = 1 << 30},
                 sizeof(struct decoded_function));
    assert_true(inspector_client_receive(&bench->functions.decoder));
}

static void assert_named(struct bench *bench, uint64_t key, int32_t position, const char *name,
                         uint32_t line)
{
    struct profile *profile = bench->profile;
    struct function_call call = {key, position, RUNTIME_PYTHON, SECOND};
    uint32_t stack = functions_add_frames(&bench->functions, call, profile, 0);
    uint32_t frame = profile->stacks.items[stack].frame;
    const struct profile_symbol *symbol =
        &profile->symbols.items[profile->frames.items[frame].symbol];

    assert_string_equal(profile_string(profile, symbol->name), name);
    assert_int_equal(symbol->line, line);
}

TEST(a_frame_gets_the_name_and_line_that_the_decoder_found)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    add(&bench, 1, 0, "caf\xe9", 3);
    decode(&bench);

    assert_named(&bench, 1, -1, "café", FIRST_LINE);
    assert_named(&bench, 1, 4, "café", FIRST_LINE + 3);
    assert_named(&bench, 1, RUNTIME_POSITION_UNKNOWN, "café", 0);
}

TEST(stacks_wait_for_earlier_functions_but_not_for_later_ones)
{
    AUTO_BENCH bench;
    uint64_t awaited = 0;

    open_bench(&bench);
    add(&bench, 1, 0, "first", 1);
    functions_advance(&bench.functions);
    assert_false(functions_is_decoded(&bench.functions, &awaited));

    add(&bench, 2, 0, "second", 1);
    decode(&bench);
    assert_true(functions_is_decoded(&bench.functions, &awaited));
    assert_false(functions_is_decoded(&bench.functions, &(uint64_t){0}));
}

TEST(a_decoder_that_talks_nonsense_is_replaced_and_no_name_is_lost)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    add(&bench, 1, 0, "work", 1);
    spoil_job(&bench);
    decode(&bench);

    assert_named(&bench, 1, 0, "work", FIRST_LINE + 1);
    assert_int_equal(bench.incidents.counts[LOSS_INSPECTOR_RESTARTED], 1);
}

TEST(a_job_that_always_fails_is_given_up_and_bpf_is_to_send_it_again)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    kernel_map_set(&bench.functions.sent_map, &(uint64_t){1}, "");
    add(&bench, 1, 0, "work", 1);
    for (int i = 0; i < 3; i++)
        spoil_job(&bench);

    assert_true(functions_is_decoded(&bench.functions, &(uint64_t){0}));
    assert_null(fake_map_get(bench.functions.sent_map, 1));
    assert_named(&bench, 1, 0, "[unknown Python function]", 0);
    assert_int_equal(bench.profile->incidents[LOSS_PYTHON_UNNAMED], 1);
}

TEST(a_tenant_with_endless_functions_leaves_room_for_its_neighbour)
{
    AUTO_BENCH bench;
    uint64_t key = 1;

    open_bench(&bench);
    for (; key <= 200; key++) {
        add(&bench, key, 1, "generated", 30000);
        if (bench.functions.unsent.count > 0)
            decode(&bench);
    }
    assert_true(functions_is_over_share(&bench.functions, 1));
    assert_true(bench.functions.sizes.total < 32U << 20);

    add(&bench, key, 2, "handler", 1);
    decode(&bench);
    assert_false(functions_is_over_share(&bench.functions, 2));
    assert_named(&bench, key, 0, "handler", FIRST_LINE + 1);
}

TEST(lines_that_swell_in_decoding_stay_within_the_bound)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    for (uint64_t key = 1; key <= 300; key++)
        add(&bench, key, 1, "generated", 30000);
    while (!functions_is_decoded(&bench.functions, &(uint64_t){0})) {
        decode(&bench);
        assert_true(bench.functions.sizes.total < 32U << 20);
    }
    assert_named(&bench, 1, 0, "generated", FIRST_LINE + 1);
    assert_false(functions_is_over_share(&bench.functions, 2));
}

TEST(bpf_does_not_send_a_refused_function_again_at_once)
{
    AUTO_BENCH bench;
    uint64_t key = 0;

    open_bench(&bench);
    while (!functions_is_over_share(&bench.functions, 1))
        add(&bench, ++key, 1, "generated", 60000);
    kernel_map_set(&bench.functions.sent_map, &(uint64_t){++key}, "");
    add(&bench, key, 1, "refused", 1);

    assert_named(&bench, key, 0, "[unknown Python function]", 0);
    assert_non_null(fake_map_get(bench.functions.sent_map, key));
    functions_sweep(&bench.functions, 20 * SECOND);
    assert_null(fake_map_get(bench.functions.sent_map, key));
}

/* Its key is 1. */
static void open_with_sent_function(struct bench *bench)
{
    open_bench(bench);
    kernel_map_set(&bench->functions.sent_map, &(uint64_t){1}, "");
    add(bench, 1, 0, "work", 1);
    decode(bench);
}

TEST(bpf_is_told_of_an_idle_function_before_it_goes)
{
    AUTO_BENCH bench;

    open_with_sent_function(&bench);

    functions_sweep(&bench.functions, 200 * SECOND);
    assert_null(fake_map_get(bench.functions.sent_map, 1));
    assert_true(functions_has(&bench.functions, 1));
    functions_sweep(&bench.functions, 210 * SECOND);
    assert_false(functions_has(&bench.functions, 1));
}

TEST(a_function_that_runs_at_only_one_position_is_not_idle)
{
    AUTO_BENCH bench;

    open_with_sent_function(&bench);

    for (uint64_t time = SECOND; time < 300 * SECOND; time += SECOND) {
        struct function_call call = {1, 0, RUNTIME_PYTHON, time};

        functions_add_frames(&bench.functions, call, bench.profile, 0);
        functions_sweep(&bench.functions, time);
    }
    assert_non_null(fake_map_get(bench.functions.sent_map, 1));
}

RUN_TESTS(CASE(lines_that_swell_in_decoding_stay_within_the_bound),
          CASE(bpf_does_not_send_a_refused_function_again_at_once),
          CASE(a_frame_gets_the_name_and_line_that_the_decoder_found),
          CASE(stacks_wait_for_earlier_functions_but_not_for_later_ones),
          CASE(a_decoder_that_talks_nonsense_is_replaced_and_no_name_is_lost),
          CASE(a_job_that_always_fails_is_given_up_and_bpf_is_to_send_it_again),
          CASE(a_tenant_with_endless_functions_leaves_room_for_its_neighbour),
          CASE(bpf_is_told_of_an_idle_function_before_it_goes),
          CASE(a_function_that_runs_at_only_one_position_is_not_idle))

/* What the collector reads: a request to start, a sample, and an unwinder's answers about that. */
#include "daemon/collector/kernel/request.h"
#include "daemon/collector/stacks/unwinding/unwinder.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/ipc/inspector_messages.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/packets.h"

#define HANDLE 3
#define JOB 1

static void check_request(struct cursor packet)
{
    AUTO_SOCKETS struct fuzz_sockets sockets = fuzz_sockets_open();
    AUTO_CLOSE int sealed = file_create_sealed("body", packet.next, packet.left);
    struct request request = {0};

    fuzz_send_packet(&sockets, packet, sealed);
    if (request_receive(&request, sockets.theirs) == 0) {
        REQUIRE(request.rate >= 1 && request.rate <= SAMPLE_RATE_LIMIT && request.window > 0);
        REQUIRE(request.event_count <= EVENT_LIMIT);
        REQUIRE(request.variable_count <= VARIABLE_LABEL_LIMIT);
        REQUIRE(fuzz_lies_within(cursor_over(request.cgroup, strlen(request.cgroup) + 1),
                                 message_cursor(&request.message)));
        for (size_t i = 0; i < request.event_count; i++)
            REQUIRE(memchr(request.events[i].name, '\0', EVENT_NAME_SIZE));
    }

    message_deinit(&request.message);
    vector_deinit(&request.pids);
    vector_deinit(&request.cpus);
}

static int refuse(const struct kernel_map *map, const void *key, const void *value)
{
    (void)map;
    (void)key;
    (void)value;
    return -ENOSPC;
}

static void take_answers(struct stacks *stacks, struct cursor packets)
{
    AUTO_FREE uint32_t *words = NEW_ARRAY(uint32_t, CHUNK_WORD_LIMIT);
    AUTO_SOCKETS struct fuzz_sockets sockets = fuzz_sockets_open();
    struct file file = {HANDLE, .descriptor = -1, .root = -1};
    struct files files = {0};
    struct lookups lookups = {.files = &files};
    struct rule_pool pool = {words, .memory_map = -1, .index_map = {refuse}};
    struct incidents incidents = {0};
    struct attachments attachments = {.incidents = &incidents};
    struct functions functions;
    struct unwinder unwinder;
    struct inspector_lane *lane = &unwinder.client.lanes[0];

    functions_init(&functions, (struct kernel_map){refuse}, &incidents, NULL, NULL);
    unwinder_init(&unwinder, NULL, &lookups, &pool, &attachments, &functions);
    lane->socket = TAKE_DESCRIPTOR(sockets.theirs);
    map_set(&files.by_handle, HANDLE, &file);
    vector_push(&lane->tickets, (struct inspector_ticket){stacks});
    stacks->work.job = JOB;
    while (packets.left > 0) {
        AUTO_PART struct cursor packet = fuzz_take_part(&packets);

        fuzz_send_packet(&sockets, packet, -1);
    }

    inspector_client_receive(&unwinder.client);
    REQUIRE((stacks->work.job == 0) == (lane->tickets.count == 0));

    inspector_client_deinit(&unwinder.client);
    functions_deinit(&functions);
    map_deinit(&files.by_handle);
    free(file.runtime);
}

void fuzz_one(struct cursor input)
{
    AUTO_PART struct cursor request = fuzz_take_part(&input);
    AUTO_PART struct cursor record = fuzz_take_part(&input);

    check_request(request);
    struct stacks *stacks = stacks_create(record, true, &(struct cursor){0});
    if (!stacks)
        return;

    size_t frame_limit = MAXIMUM(stacks->user_frames.count, (size_t)UNWIND_FRAME_LIMIT);
    stacks->process = NEW(struct process);
    *stacks->process = (struct process){.references = 1, .space = address_space_create()};

    take_answers(stacks, input);
    REQUIRE(stacks->user_frames.count <= frame_limit && stacks_loss(stacks) < LOSS_COUNT);
    REQUIRE(strlen(stacks->record.task.comm) < COMM_SIZE);
    stacks_destroy(stacks);
}

void fuzz_make_seeds(void)
{
    struct {
        struct start_request header;
        uint32_t pid;
        char strings[12];
    } start = {{COLLECTOR_PROTOCOL, 49, .pid_count = 1, .variable_count = 1, .event_count = 1},
               7,
               "a\0b\0RANK\0r"};
    static const struct {
        struct sample_record record;
        uint64_t kernel;
        struct unwind_frame user;
        struct runtime_chain chain;
        struct runtime_frame managed;
        char stack[8];
    } sample = {{.kernel_frame_count = 1,
                 .user_frame_count = 1,
                 .chain_count = 1,
                 .runtime_frame_count = 1},
                .chain = {1, 1, RUNTIME_PYTHON}};
    static const struct {
        struct chunk_header header;
        uint32_t words[1 + RULE_WORDS];
    } chunk = {{{HANDLE}, 1}};
    static const struct {
        struct unwind_result result;
        struct unwind_frame frame;
    } unwound = {{JOB, .status = UNWIND_WHOLE}};
    static const struct recognition recognised = {HANDLE, {RUNTIME_PYTHON}};
    AUTO_BUFFER struct buffer seed = {0};

    /* A name that fills its array has no terminator. */
    memset(start.header.events[0].name, 'a', EVENT_NAME_SIZE);
    fuzz_append_packet(&seed, COLLECTOR_START, &start, sizeof(start));
    fuzz_append_part(&seed, &sample, sizeof(sample));
    fuzz_append_packet(&seed, INSPECTOR_READING, &(uint32_t){HANDLE}, sizeof(uint32_t));
    fuzz_append_packet(&seed, INSPECTOR_RECOGNISED, &recognised, sizeof(recognised));
    fuzz_append_packet(&seed, INSPECTOR_CHUNK, &chunk, sizeof(chunk));
    fuzz_append_packet(&seed, INSPECTOR_UNWOUND, &unwound, sizeof(unwound));
    fuzz_seed(seed.items, seed.count);
}

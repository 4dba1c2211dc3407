/* The jobs that an inspector is sent, all about one sound file. Each must get a sound answer. */
#include "daemon/inspector/describing.h"
#include "daemon/inspector/naming.h"
#include "daemon/inspector/unwinding.h"
#include "lib/unwind/state.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/packets.h"
#include "tests/fuzz/support/rules.h"

#define HANDLE 3
#define CODE_ADDRESS 0x10000
#define JIT_ADDRESS 0x20000
#define STACK_ADDRESS 0x40000

static int specimen(void)
{
    static int file = -1;
    AUTO_BUFFER struct buffer image = {0};

    if (file < 0) {
        fuzz_read_specimen("without-cfi", &image);
        file = fuzz_file(fuzz_bytes_of(&image));
    }
    return file;
}

/* A file's identity differs from run to run, so no input can hold it. */
static void put_identity(struct message *job, size_t offset)
{
    struct file_identity identity;

    REQUIRE(file_identity_read(specimen(), &identity) == 0);
    if (job->body.count >= offset + sizeof(identity))
        memcpy(job->body.items + offset, &identity, sizeof(identity));
}

static void check_names(struct cursor answer, size_t address_count)
{
    cursor_take(&answer, sizeof(struct naming_result));
    for (size_t i = 0; i < address_count; i++) {
        struct named_address named = cursor_value(&answer, struct named_address);

        REQUIRE(named.symbol_count <= INLINE_DEPTH_LIMIT);
        for (size_t j = 0; j < named.symbol_count; j++) {
            cursor_take(&answer, sizeof(struct named_symbol));
            cursor_string(&answer);
            cursor_string(&answer);
            cursor_string(&answer);
        }
    }
    REQUIRE(!answer.failed && answer.left == 0);
}

static void check_answer(const struct message *job, const struct message *answer)
{
    struct cursor body = message_cursor(answer);

    if (answer->type == INSPECTOR_CHUNK) {
        struct chunk_header header = cursor_value(&body, struct chunk_header);

        fuzz_check_chunk((const uint32_t *)body.next, body.left / sizeof(uint32_t),
                         header.row_count);
    } else if (answer->type == INSPECTOR_UNWOUND) {
        struct unwind_result result = cursor_value(&body, struct unwind_result);

        REQUIRE(result.status != UNWIND_CONTINUE && result.status < UNWIND_STATUS_COUNT);
        REQUIRE(!body.failed && body.left % sizeof(struct unwind_frame) == 0);
    } else if (answer->type == INSPECTOR_NAMED && body.left > 0) {
        check_names(body, (job->body.count - sizeof(struct naming_job)) / sizeof(uint64_t));
    }
}

static int serve(int socket, struct message *job)
{
    struct cache cache = {0};
    struct cached_file *file;
    int error;

    if (job->type == INSPECTOR_NAME) {
        put_identity(job, offsetof(struct naming_job, identities));
        naming_init(&cache, 1U << 30);
        error = naming_serve(&cache, socket, job);
    } else if (job->type == INSPECTOR_DESCRIBE) {
        put_identity(job, offsetof(struct describing_job, identity));
        error = describing_serve(socket, job);
    } else {
        put_identity(job, sizeof(struct unwind_job) + offsetof(struct job_file, identity));
        unwinding_init(&cache);
        error = unwinding_serve(&cache, socket, job);
    }

    map_for_each(&cache.by_handle, file)
        cache_drop(&cache, file);
    map_deinit(&cache.by_handle);
    return error;
}

void fuzz_one(struct cursor input)
{
    AUTO_SOCKETS struct fuzz_sockets sockets = fuzz_sockets_open();
    AUTO_PART struct cursor packet = fuzz_take_part(&input);
    AUTO_MESSAGE struct message job = {0};
    AUTO_MESSAGE struct message answer = {0};
    size_t answer_count = 0;

    fuzz_send_packet(&sockets, packet, specimen());
    if (channel_receive(sockets.theirs, 0, &job) || serve(sockets.theirs, &job))
        return;

    for (; channel_receive(sockets.ours, 0, &answer) == 0; answer_count++)
        check_answer(&job, &answer);
    REQUIRE(answer_count > 0);
}

static void seed_job(uint32_t type, const void *body, size_t size)
{
    AUTO_BUFFER struct buffer seed = {0};

    fuzz_append_packet(&seed, type, body, size);
    fuzz_seed(seed.items, seed.count);
}

void fuzz_make_seeds(void)
{
    struct object *object = NULL;

    REQUIRE(object_open(specimen(), &object) == 0);
    uint64_t entry = object->entry;
    object_close(object);

    struct {
        struct unwind_job job;
        struct job_file file;
        struct walk_mapping mappings[2];
        uint64_t stack[4];
        char code[8];
    } walk = {
        {1, .stack_address = STACK_ADDRESS, .stack_size = sizeof(walk.stack), .readable_pages = 1,
         .frame_limit = UNWIND_FRAME_LIMIT, .pool_epoch = 1, .file_count = 1, .mapping_count = 2},
        {HANDLE, true, true, true},
        {{CODE_ADDRESS, JIT_ADDRESS, CODE_ADDRESS, HANDLE},
         {JIT_ADDRESS, STACK_ADDRESS, 0, HANDLE + 1, true}},
        {0, CODE_ADDRESS + entry + 1},
        "\x5b\xc3",
    };
    walk.job.state.registers[ARCH_SP] = STACK_ADDRESS;
    unwind_state_start(&walk.job.state, JIT_ADDRESS);
    seed_job(INSPECTOR_UNWIND, &walk, sizeof(walk));
    unwind_state_start(&walk.job.state, CODE_ADDRESS + entry - 16);
    seed_job(INSPECTOR_UNWIND, &walk, sizeof(walk));

    struct {
        struct naming_job job;
        uint64_t addresses[2];
    } names = {{HANDLE, NAMING_ELF}, {entry}};
    seed_job(INSPECTOR_NAME, &names, sizeof(names));
    seed_job(INSPECTOR_DESCRIBE, &(struct describing_job){.wants_checksum = true},
             sizeof(struct describing_job));
}

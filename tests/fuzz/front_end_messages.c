/*
 * What a front end reads: a collector's profiles and answers, and an inspector's names. The input
 * is all that the two will say.
 */
#include <sys/socket.h>

#include "lib/capture/capture.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/ipc/spawn.h"
#include "lib/profile/builder.h"
#include "lib/profile/wire.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/packets.h"
#include "tests/fuzz/support/profiles.h"

enum speaker {
    COLLECTOR,
    INSPECTOR,
};

static struct fuzz_sockets collector;

/* These two take the place of lib/ipc's, so that the collector is only a socket. */
int spawn_open_program(const char *name)
{
    return fuzz_file(cursor_over(name, 0));
}

int spawn_program(int program, const char *name, const char *argument, pid_t *pid)
{
    (void)program;
    (void)name;
    (void)argument;
    *pid = 0;
    return TAKE_DESCRIPTOR(collector.theirs);
}

static void send_from_collector(struct cursor packet, int inspector)
{
    uint32_t type = fuzz_packet_type(packet);

    if (type == COLLECTOR_OPEN_FILE || type == COLLECTOR_OPEN_DEBUG_FILE) {
        /* A file's identity differs from run to run, so no input can hold it. */
        AUTO_CLOSE int file = fuzz_file(packet);
        struct opened_file opened = {.has_own_root = packet.left % 2};

        REQUIRE(file_identity_read(file, &opened.identity) == 0);
        channel_send_descriptors(collector.ours, type, &opened, sizeof(opened), &file, 1);
    } else {
        fuzz_send_packet(&collector, packet, type == COLLECTOR_NEW_INSPECTOR ? inspector : -1);
    }
}

static void check_slice(const struct capture_slice *slice)
{
    const struct trace_chunk *timeline = slice->timeline;
    uint64_t time = 0;

    fuzz_check_profile(slice->profile);
    vector_for_each(&timeline->events, event) {
        REQUIRE(event->time >= time && event->total < slice->profile->totals.count);
        REQUIRE(
            fuzz_lies_within(trace_chunk_data(timeline, event), fuzz_bytes_of(&timeline->data)));
        time = event->time;
    }
    vector_for_each(slice->counts, counts)
        REQUIRE(strlen(counts->comm) < sizeof(counts->comm) &&
                strlen(counts->service) < sizeof(counts->service));
    vector_for_each(slice->interpreters, interpreter)
        REQUIRE(strlen(interpreter->path) < sizeof(interpreter->path) &&
                strlen(interpreter->version) < sizeof(interpreter->version) &&
                *interpreter_terms(interpreter)->language);
}

void fuzz_one(struct cursor input)
{
    AUTO_SOCKETS struct fuzz_sockets inspector = fuzz_sockets_open();
    struct capture_settings settings = {0};
    struct capture *capture = NULL;

    collector = fuzz_sockets_open();
    channel_send(collector.ours, COLLECTOR_STARTED, NULL, 0);
    while (input.left > 0) {
        bool is_inspector = cursor_u8(&input) == INSPECTOR;
        AUTO_PART struct cursor packet = fuzz_take_part(&input);

        if (is_inspector)
            fuzz_send_packet(&inspector, packet, -1);
        else
            send_from_collector(packet, inspector.theirs);
    }
    shutdown(collector.ours, SHUT_WR);
    shutdown(inspector.ours, SHUT_WR);

    REQUIRE(capture_create(&settings, &capture) == 0);
    for (struct capture_slice slice; capture_next(capture, &slice) == 1;) {
        check_slice(&slice);
        profile_release(slice.profile);
    }
    capture_destroy(capture);
    fuzz_sockets_close(&collector);
}

static void say(struct buffer *seed, enum speaker speaker, uint32_t type, const void *body,
                size_t size)
{
    vector_push(seed, (char)speaker);
    fuzz_append_packet(seed, type, body, size);
}

static void say_profile(struct buffer *seed, enum frame_kind kind)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct profile_module module = {profile_add_string(profile, "/a"), .file = FILE_FIRST_OPENED};
    struct profile_frame frame = {16, profile_add_module(profile, module), .kind = kind};
    struct profile_total total = {profile_add_stream(profile, PROFILE_TYPE_CPU, "count", 1)};

    total.stack = profile_add_stack(profile, 0, profile_add_frame(profile, frame));
    total.stack = profile_add_stack(profile, total.stack,
                                    profile_add_named_frame(profile, FRAME_GPU, "_Z1k"));
    profile_add_total(profile, total);

    struct {
        struct slice_header header;
        struct process_counts counts;
        struct trace_event events[2];
    } start = {
        {.counted_processes = 1, .event_count = 2}, {7, .service = "a"}, {{2, .total = 1}, {1}}};
    struct interpreter_status interpreter = {"/python", .is_walked = true, RUNTIME_PYTHON};
    AUTO_BUFFER struct buffer body = {0};

    /* Text that fills its array has no terminator. */
    memset(start.counts.comm, 'a', sizeof(start.counts.comm));
    memset(interpreter.version, '3', sizeof(interpreter.version));

    buffer_append_value(&body, start);
    profile_encode(profile, &body);
    buffer_append_value(&body, interpreter);
    say(seed, COLLECTOR, COLLECTOR_PROFILE, body.items, body.count);
}

static void seed_naming(enum frame_kind kind)
{
    static const struct {
        struct file_description description;
        char strings[24];
    } described = {{.is_elf = true, .link_checksum = 1},
                   "0123\0a.debug\0"
                   "45\0../b"};
    static const struct {
        struct naming_result result;
        struct named_address address;
        struct named_symbol symbol;
        char strings[16];
    } named = {{0}, {0, 1}, {3, 1}, "f()\0_Z1fv\0a.c"};
    AUTO_BUFFER struct buffer seed = {0};

    say_profile(&seed, kind);
    say(&seed, COLLECTOR, COLLECTOR_OPEN_FILE, NULL, 0);
    say(&seed, COLLECTOR, COLLECTOR_NEW_INSPECTOR, NULL, 0);
    for (size_t i = 0; kind == FRAME_NATIVE && i < 2; i++) {
        say(&seed, INSPECTOR, INSPECTOR_DESCRIBED, &described, sizeof(described));
        say(&seed, COLLECTOR, i == 0 ? COLLECTOR_OPEN_DEBUG_FILE : COLLECTOR_OPEN_FILE, NULL, 0);
    }
    say(&seed, INSPECTOR, INSPECTOR_NAMED, &named, sizeof(named));
    say(&seed, INSPECTOR, INSPECTOR_DEMANGLE, "k()", sizeof("k()"));
    fuzz_seed(seed.items, seed.count);
}

void fuzz_make_seeds(void)
{
    seed_naming(FRAME_NATIVE);
    seed_naming(FRAME_KERNEL);
}

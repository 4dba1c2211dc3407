/* The search of an ELF file for a probe's sites: USDT notes, entries and returns. */
#include "daemon/inspector/describing.h"
#include "daemon/inspector/locating.h"
#include "lib/ipc/inspector_messages.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/packets.h"

static void check_sites(struct cursor sites, size_t file_size)
{
    REQUIRE(sites.left % sizeof(struct located_site) == 0);
    REQUIRE(sites.left <= PROBE_SITE_LIMIT * sizeof(struct located_site));

    while (sites.left > 0) {
        struct located_site site = cursor_value(&sites, struct located_site);

        REQUIRE(site.offset < file_size && site.semaphore < file_size);
        REQUIRE(site.operand_count <= PROBE_ARGUMENT_LIMIT);
        REQUIRE(site.trigger.action <= PROBE_FIRE_IF_LANDED);
        REQUIRE(site.trigger.condition <= PROBE_IF_LEAVING);
    }
}

/* Returns how many of the kinds of place the file has. */
static size_t search_file(struct cursor bytes, const char *name)
{
    static const uint32_t kinds[] = {PLACE_ENTRY, PLACE_RETURN, PLACE_USDT};
    AUTO_SOCKETS struct fuzz_sockets sockets = fuzz_sockets_open();
    AUTO_MESSAGE struct message job = {0};
    AUTO_MESSAGE struct message answer = {0};
    size_t found_count = 0;

    vector_push(&job.descriptors, fuzz_file(bytes));
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        job.body.count = 0;
        buffer_append_value(&job.body, kinds[i]);
        buffer_append_string(&job.body, "app");
        buffer_append_string(&job.body, name);
        REQUIRE(locating_serve(sockets.theirs, &job) == 0);
        REQUIRE(channel_receive(sockets.ours, 0, &answer) == 0);

        struct cursor body = message_cursor(&answer);
        bool is_found = cursor_value(&body, struct location).status == LOCATION_FOUND;
        cursor_string(&body);
        REQUIRE(!body.failed && is_found == (body.left > 0));
        check_sites(body, bytes.left);
        found_count += is_found;
    }

    REQUIRE(describing_list_needs(sockets.theirs, &job) == 0);
    return found_count;
}

void fuzz_one(struct cursor input)
{
    search_file(input, memmem(input.next, input.left, "main.", 5) ? "main.main" : "work");
}

void fuzz_make_seeds(void)
{
    AUTO_BUFFER struct buffer bytes = {0};

    fuzz_read_specimen("probed", &bytes);
    REQUIRE(search_file(fuzz_bytes_of(&bytes), "work") == 3);
    fuzz_seed(bytes.items, bytes.count);
    fuzz_seed_specimen("go-1.20");
    fuzz_seed_specimen("without-cfi");
}

#include "daemon/server/http/replies.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/server/http/budget.h"
#include "tests/unit/support/test.h"

#define START SECOND
#define LATER (START + REPLY_STALL_LIMIT + 1)

struct client {
    int sockets[2];
    struct reply *reply;
};

#define AUTO_CLIENT CLEANUP(client_deinit)

static struct replies replies = {PTHREAD_MUTEX_INITIALIZER};

static void client_deinit(struct client *client)
{
    reply_destroy(client->reply);
    close(client->sockets[0]);
    close(client->sockets[1]);
}

static struct client connect_as(uint64_t identity, bool is_light)
{
    struct client client;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, client.sockets), 0);
    client.reply = reply_create(&replies, identity, client.sockets[0], is_light);
    return client;
}

static bool is_closed(const struct client *client)
{
    return recv(client->sockets[1], &(char){0}, 1, MSG_DONTWAIT) == 0;
}

/* It does not compress. */
static int append_noise(struct client *client, size_t mebibytes, uint64_t now)
{
    AUTO_FREE char *noise = NEW_ARRAY(char, MEBIBYTE);
    uint64_t seed = 1;
    int error = 0;

    for (size_t i = 0; i < MEBIBYTE; i++)
        noise[i] = (char)random_below(&seed, 256);
    while (!error && mebibytes-- > 0)
        error = reply_append(client->reply, noise, MEBIBYTE, now);
    return error;
}

static void send_noise(struct client *client, size_t mebibytes, uint64_t now)
{
    assert_int_equal(append_noise(client, mebibytes, now), 0);
    assert_int_equal(reply_finish(client->reply, now, &(uint64_t){0}), 0);
}

TEST(text_far_longer_than_the_budget_comes_back_exactly)
{
    AUTO_CLIENT struct client client = connect_as(1, false);
    AUTO_BUFFER struct buffer text = {0};
    char block[30000];
    uint64_t length;
    size_t done = 0;

    for (unsigned line = 0; text.count < 700001; line++)
        buffer_format(&text, "main;serve;handle;parse;read;function_%u 1\n", line);
    for (int i = 0; i < 100; i++)
        assert_int_equal(reply_append(client.reply, text.items, text.count, START), 0);
    assert_int_equal(reply_finish(client.reply, START, &length), 0);
    assert_true(length == 100 * text.count && length > 2 * BUDGET_REPLIES);

    for (size_t size; (size = reply_read(client.reply, block, sizeof(block), START)); done += size)
        assert_int_equal(memcmp(block, text.items + done % text.count, size), 0);
    assert_int_equal(done, length);
}

TEST(a_body_that_could_never_fit_is_told_apart)
{
    AUTO_CLIENT struct client client = connect_as(1, false);

    assert_int_equal(append_noise(&client, 33, START), -EFBIG);
}

TEST(a_reader_keeps_its_reply_until_it_stops_reading)
{
    AUTO_CLIENT struct client reader = connect_as(1, false);
    AUTO_CLIENT struct client idler = connect_as(1, false);
    AUTO_CLIENT struct client early = connect_as(1, false);
    AUTO_CLIENT struct client late = connect_as(1, false);

    send_noise(&reader, 14, START);
    send_noise(&idler, 14, START);
    assert_int_equal(append_noise(&early, 8, START), -EBUSY);
    reply_destroy(TAKE(early.reply));
    assert_false(is_closed(&idler));

    reply_read(reader.reply, &(char){0}, 1, LATER);
    send_noise(&late, 8, LATER);
    assert_true(is_closed(&idler) && !is_closed(&reader));
}

TEST(what_has_been_read_makes_room)
{
    AUTO_CLIENT struct client reader = connect_as(1, false);
    AUTO_CLIENT struct client next = connect_as(1, false);
    char block[32768];

    send_noise(&reader, 30, START);
    for (size_t done = 0; done < 20 * MEBIBYTE;)
        done += reply_read(reader.reply, block, sizeof(block), START);
    send_noise(&next, 20, START);
    assert_false(is_closed(&reader));
}

TEST(a_client_that_holds_more_gives_way_even_while_it_reads_or_is_written)
{
    AUTO_CLIENT struct client sent = connect_as(1, false);
    AUTO_CLIENT struct client unfinished = connect_as(1, false);
    AUTO_CLIENT struct client modest = connect_as(2, false);

    send_noise(&sent, 2, START);
    assert_int_equal(append_noise(&unfinished, 28, START), 0);
    send_noise(&modest, 8, START);

    assert_true(is_closed(&sent) && !is_closed(&unfinished));
    assert_int_equal(reply_finish(unfinished.reply, START, &(uint64_t){0}), -EBUSY);
}

TEST(metrics_always_get_room)
{
    AUTO_CLIENT struct client profile = connect_as(1, false);
    AUTO_CLIENT struct client first = connect_as(1, true);
    AUTO_CLIENT struct client second = connect_as(1, true);

    send_noise(&profile, 31, START);
    send_noise(&first, 3, START);
    assert_false(is_closed(&profile));
    send_noise(&second, 3, START);
    assert_true(is_closed(&profile));
}

RUN_TESTS(CASE(text_far_longer_than_the_budget_comes_back_exactly),
          CASE(a_body_that_could_never_fit_is_told_apart),
          CASE(a_reader_keeps_its_reply_until_it_stops_reading),
          CASE(what_has_been_read_makes_room),
          CASE(a_client_that_holds_more_gives_way_even_while_it_reads_or_is_written),
          CASE(metrics_always_get_room))

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/ipc/channel.h"
#include "tests/unit/support/test.h"

TEST(bodies_of_any_size_arrive_with_their_descriptors)
{
    const size_t sizes[] = {0, 1, 32768, 32769, 5 << 20};
    AUTO_MESSAGE struct message message = {0};
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        AUTO_FREE char *body = memory_zeroed(sizes[i], 1);

        memset(body, 'a' + (int)i, sizes[i]);
        assert_int_equal(
            channel_send_descriptors(sockets[0], 7, body, sizes[i], &(int){STDERR_FILENO}, 1), 0);
        assert_int_equal(channel_receive(sockets[1], FOREVER, &message), 0);
        assert_int_equal(message.type, 7);
        assert_int_equal(message.descriptors.count, 1);
        assert_int_equal(message.body.count, sizes[i]);
        assert_memory_equal(message.body.items, body, sizes[i]);
    }

    assert_int_equal(channel_receive(sockets[1], 0, &message), -ETIMEDOUT);
    close(sockets[0]);
    assert_int_equal(channel_receive(sockets[1], FOREVER, &message), -EPIPE);
    assert_int_equal(channel_send(sockets[1], 1, NULL, 0), -EPIPE);
    close(sockets[1]);
}

TEST(the_last_message_arrives_though_its_sender_left_one_unread)
{
    AUTO_MESSAGE struct message message = {0};
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    assert_int_equal(channel_send(sockets[0], 7, NULL, 0), 0);
    assert_int_equal(channel_send(sockets[1], 8, NULL, 0), 0);
    close(sockets[0]);

    assert_int_equal(channel_receive(sockets[1], FOREVER, &message), 0);
    assert_int_equal(message.type, 7);
    assert_int_equal(channel_receive(sockets[1], FOREVER, &message), -EPIPE);
    close(sockets[1]);
}

TEST(a_malformed_packet_is_refused)
{
    const uint32_t promises_a_memfd[] = {1, 100};
    AUTO_MESSAGE struct message message = {0};
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    assert_int_equal(write(sockets[0], "abc", 3), 3);
    assert_int_equal(channel_receive(sockets[1], 0, &message), -EBADMSG);
    assert_int_equal(write(sockets[0], promises_a_memfd, 8), 8);
    assert_int_equal(channel_receive(sockets[1], 0, &message), -EBADMSG);
    close(sockets[0]);
    close(sockets[1]);
}

RUN_TESTS(CASE(bodies_of_any_size_arrive_with_their_descriptors),
          CASE(the_last_message_arrives_though_its_sender_left_one_unread),
          CASE(a_malformed_packet_is_refused))

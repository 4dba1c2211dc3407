#include "daemon/server/http/replies.h"

#include <errno.h>
#include <malloc.h>
#include <sys/socket.h>

#include "daemon/server/http/budget.h"
#include "lib/format/encoding/zstandard.h"

#define PIECE_SIZE ((size_t)256 << 10)

/* Compressing takes time, so most bodies are left as they are. */
#define PLAIN_LIMIT (2 * MEBIBYTE)

/* For inflating one piece at a time. */
#define INFLATION_ROOM (2 * PIECE_SIZE)

struct piece {
    struct buffer bytes;
    bool is_compressed;
};

struct reply {
    struct replies *replies;
    uint64_t client;
    int socket;
    bool is_light;

    /* Under the lock. */
    size_t held;
    /* 0 until it is finished. */
    uint64_t read_at;
    bool has_given_way;

    VECTOR(struct piece) pieces;
    uint64_t length;
    size_t next_piece;
    size_t next_byte;
};

void replies_init(struct replies *replies)
{
    *replies = (struct replies){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void replies_deinit(struct replies *replies)
{
    vector_deinit(&replies->all);
}

struct reply *reply_create(struct replies *replies, uint64_t client, int socket, bool is_light)
{
    struct reply *reply = NEW(struct reply);

    *reply = (struct reply){replies, client, socket, is_light};
    pthread_mutex_lock(&replies->lock);
    vector_push(&replies->all, reply);
    pthread_mutex_unlock(&replies->lock);
    return reply;
}

static void take_out(struct replies *replies, const struct reply *reply)
{
    for (size_t i = replies->all.count; i-- > 0;) {
        if (replies->all.items[i] == reply)
            vector_remove(&replies->all, i, 1);
    }
}

void reply_destroy(struct reply *reply)
{
    if (!reply)
        return;

    pthread_mutex_lock(&reply->replies->lock);
    take_out(reply->replies, reply);
    pthread_mutex_unlock(&reply->replies->lock);

    bool was_long = reply->length > MEBIBYTE;
    vector_for_each(&reply->pieces, piece)
        vector_deinit(&piece->bytes);
    vector_deinit(&reply->pieces);
    free(reply);
    if (was_long)
        malloc_trim(0);
}

/* With no client, for all of them. */
static size_t count_held(const struct replies *replies, const uint64_t *client)
{
    size_t held = 0;

    vector_for_each(&replies->all, reply) {
        if (!client || (*reply)->client == *client)
            held += (*reply)->held;
    }
    return held;
}

static bool must_give_way(const struct reply *other, const struct reply *reply, size_t size,
                          uint64_t now)
{
    const struct replies *replies = reply->replies;

    return other != reply && other->held > 0 &&
           (reply->is_light || (other->read_at && now > other->read_at + REPLY_STALL_LIMIT) ||
            count_held(replies, &other->client) > count_held(replies, &reply->client) + size);
}

/* Takes the one that has gone unread for longest. Returns false if none has to give way. */
static bool displace_one(struct reply *reply, size_t size, uint64_t now)
{
    struct reply *victim = NULL;

    vector_for_each(&reply->replies->all, other) {
        if ((!victim || ((*other)->read_at ?: FOREVER) < (victim->read_at ?: FOREVER)) &&
            must_give_way(*other, reply, size, now))
            victim = *other;
    }
    if (!victim)
        return false;

    /* Its thread wakes and frees it. One that is still being written is refused instead. */
    victim->has_given_way = true;
    if (victim->read_at)
        shutdown(victim->socket, SHUT_RDWR);
    take_out(reply->replies, victim);
    return true;
}

static int take_room(struct reply *reply, size_t size, uint64_t now)
{
    size_t limit = BUDGET_REPLIES + (reply->is_light ? BUDGET_LIGHT_REPLIES : 0);

    pthread_mutex_lock(&reply->replies->lock);
    int error = reply->has_given_way ? -EBUSY : reply->held + size > limit ? -EFBIG : 0;
    while (!error && count_held(reply->replies, NULL) + size > limit)
        error = displace_one(reply, size, now) ? 0 : -EBUSY;
    if (!error)
        reply->held += size;
    pthread_mutex_unlock(&reply->replies->lock);
    return error;
}

static int append_piece(struct reply *reply, struct cursor bytes, uint64_t now)
{
    AUTO_BUFFER struct buffer compressed = {0};
    struct piece piece = {.is_compressed = reply->length >= PLAIN_LIMIT};
    bool is_first_compressed =
        piece.is_compressed && !reply->pieces.items[reply->pieces.count - 1].is_compressed;

    reply->length += bytes.left;
    if (piece.is_compressed) {
        zstandard_compress(bytes, ZSTANDARD_HASTY, &compressed);
        bytes = cursor_over(compressed.items, compressed.count);
    }

    int error = take_room(reply, bytes.left + (is_first_compressed ? INFLATION_ROOM : 0), now);
    if (error)
        return error;

    buffer_append(&piece.bytes, bytes.next, bytes.left);
    vector_push(&reply->pieces, piece);
    return 0;
}

int reply_append(struct reply *reply, const char *bytes, size_t size, uint64_t now)
{
    int error = 0;

    for (size_t done = 0; !error && done < size; done += PIECE_SIZE)
        error =
            append_piece(reply, cursor_over(bytes + done, MINIMUM(size - done, PIECE_SIZE)), now);
    return error;
}

/* Returns false if it has had to give way. */
static bool note_progress(struct reply *reply, uint64_t now, size_t freed)
{
    pthread_mutex_lock(&reply->replies->lock);
    bool is_kept = !reply->has_given_way;
    reply->read_at = now;
    reply->held -= freed;
    pthread_mutex_unlock(&reply->replies->lock);
    return is_kept;
}

int reply_finish(struct reply *reply, uint64_t now, uint64_t *length)
{
    *length = reply->length;
    return note_progress(reply, now, 0) ? 0 : -EBUSY;
}

size_t reply_read(struct reply *reply, char *bytes, size_t size, uint64_t now)
{
    if (reply->next_piece == reply->pieces.count)
        return 0;

    struct piece *piece = &reply->pieces.items[reply->next_piece];
    size_t freed = reply->next_byte == 0 && piece->is_compressed ? piece->bytes.count : 0;
    if (freed) {
        AUTO_BUFFER struct buffer compressed = piece->bytes;

        piece->bytes = (struct buffer){0};
        if (zstandard_inflate(cursor_over(compressed.items, freed), PIECE_SIZE, &piece->bytes))
            abort();
    }

    size = MINIMUM(size, piece->bytes.count - reply->next_byte);
    memcpy(bytes, piece->bytes.items + reply->next_byte, size);
    reply->next_byte += size;
    if (reply->next_byte == piece->bytes.count) {
        freed += piece->is_compressed ? 0 : piece->bytes.count;
        vector_deinit(&piece->bytes);
        reply->next_piece++;
        reply->next_byte = 0;
    }

    note_progress(reply, now, freed);
    return size;
}

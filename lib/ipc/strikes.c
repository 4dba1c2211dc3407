#include "lib/ipc/strikes.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/macros.h"
#include "lib/base/memory.h"

#define SHORTEST_BAN_FOR_CRASH (2 * SECOND)
#define SHORTEST_BAN_FOR_HANG (60 * SECOND)
#define BAN_GROWTH 4
#define LONGEST_BAN (1800 * SECOND)

struct struck_file {
    uint32_t handle;
    unsigned count;
    uint64_t struck_at;
    /* Of its latest ban, or 0. */
    uint64_t ban_length;
};

void strikes_deinit(struct strikes *strikes)
{
    map_deinit_with_values(&strikes->files);
}

bool strikes_add(struct strikes *strikes, uint32_t handle, bool has_hung, uint64_t now)
{
    uint64_t shortest = has_hung ? SHORTEST_BAN_FOR_HANG : SHORTEST_BAN_FOR_CRASH;
    struct struck_file *file = map_get(&strikes->files, handle);

    if (!file) {
        file = NEW(struct struck_file);
        file->handle = handle;
        map_set(&strikes->files, handle, file);
    }

    file->count += has_hung ? STRIKES_FOR_HANG : 1;
    file->struck_at = now;
    if (file->count < STRIKE_LIMIT)
        return false;

    bool is_first = file->ban_length == 0;
    file->ban_length = MINIMUM(MAXIMUM(BAN_GROWTH * file->ban_length, shortest), LONGEST_BAN);
    return is_first;
}

bool strikes_is_banned(const struct strikes *strikes, uint32_t handle)
{
    const struct struck_file *file = map_get(&strikes->files, handle);

    return file && file->count >= STRIKE_LIMIT;
}

void strikes_sweep(struct strikes *strikes, uint64_t now, struct map *pardoned)
{
    struct struck_file *file;

    map_for_each(&strikes->files, file) {
        bool is_banned = file->count >= STRIKE_LIMIT;

        /* For a while after a ban, one more failure brings another. */
        if (is_banned && now >= file->struck_at + file->ban_length) {
            file->count = STRIKE_LIMIT - 1;
            file->struck_at = now;
            if (pardoned)
                map_set(pardoned, file->handle, strikes);
        } else if (!is_banned && now > file->struck_at + strikes->memory) {
            file->count = 0;
        }

        if (file->count == 0 && (!file->ban_length || now > file->struck_at + 2 * LONGEST_BAN)) {
            map_remove(&strikes->files, file->handle);
            free(file);
        }
    }
}

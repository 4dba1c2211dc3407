#include "shim/gpu/keys.h"

#include <string.h>

#include "lib/base/hash/mix.h"

static _Alignas(64) _Atomic uint64_t sent[GPU_KEY_BUCKETS][GPU_KEY_WAYS];

bool key_was_sent(uint64_t key)
{
    for (size_t way = 0; way < GPU_KEY_WAYS; way++) {
        if (atomic_load_explicit(&sent[key % GPU_KEY_BUCKETS][way], memory_order_acquire) == key)
            return true;
    }
    return false;
}

void *key_reserve_code(struct reservation *reservation, size_t size)
{
    return buffer_reserve(reservation, GPU_RECORD_CODE, size);
}

void key_commit(uint64_t key, const struct reservation *reservation)
{
    _Atomic uint64_t *bucket = sent[key % GPU_KEY_BUCKETS];

    buffer_commit(reservation);
    for (size_t way = GPU_KEY_WAYS - 1; way > 0; way--)
        atomic_store_explicit(&bucket[way], bucket[way - 1], memory_order_release);
    atomic_store_explicit(&bucket[0], key, memory_order_release);
}

uint64_t key_of_name(enum gpu_record_type type, uint64_t salt, uint64_t detail, const char *text)
{
    size_t length = strnlen(text, GPU_NAME_LIMIT);
    uint64_t key = gpu_key_mix_text(hash_mix(hash_mix(salt, type), detail), text, length);
    struct reservation reservation;
    struct gpu_name *name =
        key_was_sent(key) ? NULL : buffer_reserve(&reservation, type, sizeof(*name) + length + 1);

    if (name) {
        *name = (struct gpu_name){key, detail};
        *(char *)mempcpy(name + 1, text, length) = '\0';
        key_commit(key, &reservation);
    }
    return key;
}

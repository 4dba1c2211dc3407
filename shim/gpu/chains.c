#include "shim/gpu/chains.h"

#include "lib/base/macros.h"
#include "shim/gpu/keys.h"

/* A record has a word before it. */
#define FUNCTION_SIZE_LIMIT (GPU_RECORD_LIMIT - sizeof(uint64_t))

bool chain_read(struct chain_walk *walk, void *destination, uint64_t size, uint64_t address)
{
    if (mirror_read(&((struct own_chains *)walk)->mirror, destination, size, address))
        return true;

    walk->has_missed = true;
    return false;
}

static struct chains_recalled *find_recalled(struct own_chains *own)
{
    return &own->recalled[own->space.walk.recall.tag >> (64 - CHAINS_RECALLED_BITS)];
}

/* A function that is to be sent has to be read in full. */
bool chain_recall(struct chain_walk *walk, uint64_t tag, uint64_t address)
{
    struct own_chains *own = (struct own_chains *)walk;

    walk->recall.tag = hash_mix(walk->lineage, tag) | 1;
    const struct chains_recalled *known = find_recalled(own);
    if (known->tag != walk->recall.tag || address - known->code.address > known->code.size ||
        (own->is_sending && !key_was_sent(known->key)))
        return false;

    walk->key = known->key;
    walk->recall.code = known->code;
    return true;
}

void chains_learn(struct own_chains *own, uint64_t salt)
{
    if (own->salt == salt)
        return;

    own->salt = salt;
    own->runtime_count = 0;
    for (size_t i = 0; i < RUNTIME_ATTACHMENT_LIMIT; i++) {
        struct gpu_runtime runtime = shared->runtimes[i];

        if (chain_walker_of(runtime.process.runtime) &&
            runtime.checksum == gpu_runtime_checksum(&runtime)) {
            own->processes[own->runtime_count] = runtime.process;
            own->hints[own->runtime_count++] = runtime.hints;
        }
    }
}

/* Leaves out any piece that a record has no room for. Returns the size of the record. */
static size_t fit_pieces(struct chain_header *header)
{
    size_t size = sizeof(struct gpu_function) + sizeof(*header);

    for (size_t i = 0; i < CHAIN_PIECE_COUNT; i++) {
        if (size + header->sizes[i] > FUNCTION_SIZE_LIMIT)
            header->sizes[i] = 0;
        size += header->sizes[i];
    }
    return size;
}

/* Returns false if there was no room, or if a piece could not be read. */
static bool send_function(struct chain_walk *walk, uint32_t runtime)
{
    struct chain_copy *copy = &walk->copy;
    size_t size = fit_pieces(&copy->header);
    struct reservation reservation;
    struct gpu_function *record = buffer_reserve(&reservation, GPU_RECORD_FUNCTION, size);
    if (!record)
        return false;

    struct iovec pieces[CHAIN_PIECE_COUNT + 1] = {{&copy->header, sizeof(copy->header)}};
    for (size_t i = 0; i < CHAIN_PIECE_COUNT; i++)
        pieces[i + 1] = (struct iovec){(void *)copy->addresses[i], copy->header.sizes[i]};

    size -= sizeof(*record);
    if (memory_gather(record + 1, size, pieces, ARRAY_SIZE(pieces)) != size) {
        /* The record cannot be taken back, but nothing refers to this key. */
        *record = (struct gpu_function){0, runtime};
        buffer_commit(&reservation);
        return false;
    }

    *record = (struct gpu_function){walk->key, runtime, (uint32_t)size};
    key_commit(walk->key, &reservation);
    return true;
}

static void note_frame(struct own_chains *own, uint32_t runtime)
{
    struct chain_walk *walk = &own->space.walk;

    if (walk->recall.tag)
        *find_recalled(own) =
            (struct chains_recalled){walk->recall.tag, walk->key, walk->recall.code};
    walk->recall.tag = 0;

    if (own->is_sending && !key_was_sent(walk->key))
        own->has_unsent_function |=
            !chain_walker_describe(chain_walker_of(runtime), walk) || !send_function(walk, runtime);
}

static void walk_chain(struct own_chains *own, const struct runtime_process *process)
{
    const struct chain_walker *walker = chain_walker_of(process->runtime);
    struct chain_walk *walk = &own->space.walk;

    memcpy(walk->detail, process->detail, sizeof(walk->detail));
    walk->first = walk->count;
    walk->status = RUNTIME_COMPLETE;
    walk->recall.tag = 0;

    bool has_more = walker->begin(walk);
    for (int steps = 0; has_more && steps < CHAIN_STEP_LIMIT; steps++) {
        uint32_t count = walk->count;

        has_more = walker->step(walk);
        if (has_more && walk->count != count)
            note_frame(own, (uint32_t)process->runtime);
    }

    own->chains[own->chain_count++] =
        (struct runtime_chain){process->mark, walk->count - walk->first, (uint16_t)process->runtime,
                               (uint16_t)(has_more ? RUNTIME_TOO_DEEP : walk->status)};
}

static uint64_t mix_chains(const struct own_chains *own)
{
    const struct chain_walk *walk = &own->space.walk;
    uint64_t key = key_mix_frames(own->salt, walk->frames, walk->count);

    for (uint32_t i = 0; i < own->chain_count; i++) {
        const struct runtime_chain *chain = &own->chains[i];

        key =
            hash_mix(hash_mix(key, chain->mark), (uint64_t)chain->frame_count << 8 | chain->status);
    }

    /* So the next launch from here does not find its path sent, and tries the function again. */
    return hash_mix(key, own->has_unsent_function);
}

uint64_t chains_walk(struct own_chains *own, uint32_t wanted, bool is_sending)
{
    struct chain_walk *walk = &own->space.walk;

    own->chain_count = 0;
    if (own->runtime_count == 0 || !wanted)
        return 0;

    own->is_sending = is_sending;
    own->has_unsent_function = false;
    walk->count = 0;
    walk->lineage = own->salt;
    walk->thread = (struct chain_thread){(uintptr_t)__builtin_thread_pointer(), .is_in_call = true};

    mirror_refresh(&own->mirror);
    mirror_begin_pass(&own->mirror);
    for (uint32_t i = 0; i < own->runtime_count; i++) {
        if (wanted >> i & 1)
            walk_chain(own, &own->processes[i]);
    }
    return mix_chains(own);
}

size_t chains_size(const struct own_chains *own)
{
    size_t size = 0;

    for (uint32_t i = 0; i < own->chain_count; i++)
        size += sizeof(own->chains[i]) + own->chains[i].frame_count * sizeof(struct runtime_frame);
    return size;
}

void chains_write(const struct own_chains *own, void *destination)
{
    const struct runtime_frame *frames = own->space.walk.frames;

    for (uint32_t i = 0; i < own->chain_count; i++) {
        const struct runtime_chain *chain = &own->chains[i];

        destination = mempcpy(destination, chain, sizeof(*chain));
        destination = mempcpy(destination, frames, chain->frame_count * sizeof(*frames));
        frames += chain->frame_count;
    }
}

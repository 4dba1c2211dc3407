/*
 * Lets the walker of a runtime's chain be written once, for BPF, the collector and the shim. The
 * runtime writes three functions, and its host calls them:
 *
 * - PREFIX_begin finds the thread's innermost frame. It returns false if there is none.
 * - PREFIX_step takes one step, which may add one frame. It returns false when the walk is over.
 * - PREFIX_describe follows a step that added a frame whose key is new. It fills in `copy`, which
 *   the host then sends to the runtime's reader.
 *
 * None of them may loop over the process's memory. They keep their state in a struct that begins
 * with a chain_walk, and that is not zeroed between walks.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/runtime/frames.h"
#include "lib/runtime/thread_local.h"

#define CHAIN_STEP_LIMIT (16 * RUNTIME_FRAME_LIMIT)
#define CHAIN_PIECE_COUNT 6
#define CHAIN_PIECE_LIMIT (128U << 10)
/* Of a name or a path. A longer one is cut. */
#define CHAIN_TEXT_LIMIT 1024
#define CHAIN_WORD_COUNT 3
#define CHAIN_DIGEST_WORDS 8
#define CHAIN_BLOCK_SIZE 512ULL

#ifdef __bpf__
#define CHAIN_SUBROUTINE static __attribute__((noinline))
#else
#define CHAIN_SUBROUTINE static inline
#endif

/* It begins a function_record's bytes, and the pieces follow in order. */
struct chain_header {
    /* Only the runtime knows what these hold. */
    uint64_t words[CHAIN_WORD_COUNT];
    uint32_t sizes[CHAIN_PIECE_COUNT];
};

/* What to copy from the process, to describe a function. It begins zeroed. */
struct chain_copy {
    struct chain_header header;
    uint64_t addresses[CHAIN_PIECE_COUNT];
    /* For the host. */
    uint64_t offset;
};

/* Some of a process's bytes. */
struct chain_bytes {
    uint64_t address;
    uint64_t size;
};

struct chain_thread {
    uint64_t thread_pointer;
    /* The next instruction in user space. */
    uint64_t pc;
    /* The hints' position register, in the innermost call of the loop. 0 if it is not known. */
    uint64_t position_register;
    /* It is in a wait or a GPU launch, so the runtime has stored all of its state. */
    bool is_in_call;
};

/* See chain_recall. The walker sets `code`, and may clear `tag` so that a key is not kept. */
struct chain_recall {
    struct chain_bytes code;
    uint64_t process;
    uint64_t tag;
    uint32_t period;
    bool is_found;
    /* There is no need to check that the key has been sent. */
    bool is_fresh;
};

/* A cache for words that lie close together. Aligned, it never crosses a page. */
struct chain_block {
    uint64_t address;
    uint64_t words[CHAIN_BLOCK_SIZE / ARCH_WORD];
};

struct chain_walk {
    struct runtime_frame frames[RUNTIME_FRAME_LIMIT];

    /* The host sets these five. */
    uint64_t detail[RUNTIME_DETAIL_WORDS];
    uint64_t lineage;
    struct chain_thread thread;
    uint64_t host;
    /* The frames before this are another runtime's. `count` includes them. */
    uint32_t first;

    uint32_t count;
    uint32_t status;
    /*
     * A failed read sets this. A page is missing for a moment while the kernel copies or moves it,
     * so a function that is described then is left for a later sample.
     */
    bool has_missed;
    /* Of the frame that is being added. */
    uint64_t key;
    struct chain_copy copy;
    struct chain_recall recall;
    uint64_t digest[CHAIN_DIGEST_WORDS];
};

/* Returns whether all of it could be read. If not, the destination is zeroed. */
#ifdef __bpf__
UNWIND_INLINE bool chain_read(struct chain_walk *walk, void *destination, uint64_t size,
                              uint64_t address)
{
    if (!bpf_probe_read_user(destination, size, (void *)address))
        return true;

    walk->has_missed = true;
    return false;
}
#else
bool chain_read(struct chain_walk *walk, void *destination, uint64_t size, uint64_t address);
#endif

/*
 * For a walker whose keys take many reads. In the life of one process, no two functions may have
 * both the same tag and code at the same address. If this returns true, it has set the key and
 * `recall.code` to those of an earlier frame with that tag, and that code has `address` in it or
 * at its end. Otherwise, the walker must set both.
 */
#ifdef __bpf__
UNWIND_INLINE bool chain_recall(struct chain_walk *walk, uint64_t tag, uint64_t address);
#else
bool chain_recall(struct chain_walk *walk, uint64_t tag, uint64_t address);
#endif

UNWIND_INLINE void chain_block_clear(struct chain_block *block)
{
    block->address = 1;
}

/* As chain_read, for a constant number of whole words. */
UNWIND_INLINE bool chain_read_near(struct chain_walk *walk, struct chain_block *block,
                                   void *destination, uint64_t size, uint64_t address)
{
    uint64_t offset = address % CHAIN_BLOCK_SIZE;

    UNWIND_OPAQUE(offset);
    if (offset > CHAIN_BLOCK_SIZE - size)
        return chain_read(walk, destination, size, address);

    if (block->address != address - offset) {
        chain_block_clear(block);
        if (!chain_read(walk, block->words, CHAIN_BLOCK_SIZE, address - offset))
            return false;
        block->address = address - offset;
    }
    __builtin_memcpy(__builtin_assume_aligned(destination, ARCH_WORD),
                     &block->words[offset / ARCH_WORD], size);
    return true;
}

/* 0 if it cannot be read. */
UNWIND_INLINE uint64_t chain_read_word(struct chain_walk *walk, uint64_t address)
{
    uint64_t word;

    chain_read(walk, &word, sizeof(word), address);
    return word;
}

/* 0 if it cannot be read, as in a thread that has yet to use a library that was loaded late. */
UNWIND_INLINE uint64_t chain_read_thread_local(struct chain_walk *walk,
                                               const struct thread_local_place *place)
{
#define READ(address) chain_read_word(walk, address)
    return READ(THREAD_LOCAL_ADDRESS(place, walk->thread.thread_pointer, READ));
#undef READ
}

UNWIND_INLINE void chain_mix(struct chain_walk *walk, uint64_t word)
{
    walk->key = hash_mix(walk->key, word);
}

/*
 * Mixes the end of some bytes into the key, since that is where two names or two paths differ.
 * Returns whether they could be read.
 */
CHAIN_SUBROUTINE bool chain_digest(struct chain_walk *walk, uint64_t address, uint64_t size)
{
    uint64_t tail = at_most(size, sizeof(walk->digest));

    __builtin_memset(walk->digest, 0, sizeof(walk->digest));
    bool is_read = chain_read(walk, walk->digest, tail, address + size - tail);

    chain_mix(walk, size);
    for (int i = 0; i < CHAIN_DIGEST_WORDS; i++)
        chain_mix(walk, walk->digest[i]);
    return is_read;
}

/* Ends the walk. Returns false. */
UNWIND_INLINE bool chain_fail(struct chain_walk *walk, enum runtime_status status)
{
    walk->status = status;
    return false;
}

/* Adds a frame with the walk's key. Returns false if there is no room. */
UNWIND_INLINE bool chain_add_frame(struct chain_walk *walk, uint64_t anchor, int32_t position,
                                   bool ends_run)
{
    if (walk->count >= RUNTIME_FRAME_LIMIT)
        return chain_fail(walk, RUNTIME_TOO_DEEP);

    walk->frames[at_most(walk->count++, RUNTIME_FRAME_LIMIT - 1)] =
        (struct runtime_frame){walk->key, anchor, position, ends_run};
    return true;
}

/* Has some bytes copied. If there are more than CHAIN_PIECE_LIMIT, none are. */
UNWIND_INLINE void chain_copy_piece(struct chain_walk *walk, uint32_t piece, uint64_t address,
                                    uint64_t size)
{
    walk->copy.addresses[piece] = address;
    walk->copy.header.sizes[piece] = size <= CHAIN_PIECE_LIMIT ? (uint32_t)size : 0;
}

UNWIND_INLINE void chain_copy_text(struct chain_walk *walk, uint32_t piece,
                                   const struct chain_bytes *text)
{
    chain_copy_piece(walk, piece, text->address, at_most(text->size, CHAIN_TEXT_LIMIT));
}

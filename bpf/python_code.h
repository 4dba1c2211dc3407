/*
 * Gives each Python code object a key, and sends its name, file and line table when the key is new.
 * They are copied here and now, since the object may be gone, and its address reused, a moment
 * later.
 */
#pragma once

#include "bpf/ring.h"

/* How much of each part goes into the key. */
#define DIGEST_WORDS 8
#define LINE_TABLE_BLOCK 1024

/* The keys that have been sent. The collector removes those that it forgets. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PYTHON_CODE_LIMIT);
    __type(key, uint64_t);
    __type(value, uint8_t);
} sent_codes SEC(".maps");

struct python_part {
    uint64_t address;
    /* In bytes. 0 with a width of 0 if it could not be read. */
    uint32_t size;
    uint32_t width;
};

/* The start of an object. */
struct python_object {
    _Alignas(uint64_t) uint8_t bytes[PYTHON_OBJECT_SPAN];
};

struct python_scratch {
    struct python_process process;
    uint64_t lineage;

    /* Where the walk stands. */
    uint64_t thread_id;
    uint64_t interpreter;
    uint64_t thread;
    uint64_t cframe;
    uint64_t frame;
    uint32_t count;
    uint32_t status;
    bool is_in_first_run;
    struct python_object frame_object;

    /* The last code object that was read. */
    uint64_t code;
    uint64_t key;
    struct python_object code_object;
    struct python_part name;
    struct python_part file;
    struct python_part line_table;
    uint64_t digest[DIGEST_WORDS];

    struct python_frame frames[PYTHON_FRAME_LIMIT];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CAPTURE_CONTEXT_COUNT);
    __type(key, uint32_t);
    __type(value, struct python_scratch);
} python_space SEC(".maps");

#define OBJECT_MEMBER(type, object, offset) \
    (*(const type *)&(object)->bytes[masked(offset, PYTHON_OBJECT_SPAN - sizeof(type))])

static __always_inline uint64_t masked(uint64_t value, uint64_t mask)
{
    UNWIND_OPAQUE(value);
    return value & mask;
}

/* 0 if it cannot be read. */
static __always_inline uint64_t read_word(uint64_t address)
{
    uint64_t word;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool read_object(struct python_object *object, uint64_t address,
                                        uint64_t span)
{
    return !bpf_probe_read_user(object->bytes, at_most(span, PYTHON_OBJECT_SPAN), (void *)address);
}

static __always_inline void mix(uint64_t *key, uint64_t word)
{
    *key = (*key ^ word) * 0x9e3779b97f4a7c15ULL;
    *key ^= *key >> 29;
}

/* Mixes in the end of a part, which is where two names or two paths differ. */
static __noinline void digest_part(struct python_scratch *scratch, struct python_part *part)
{
    uint64_t size = at_most(part->size, sizeof(scratch->digest));

    __builtin_memset(scratch->digest, 0, sizeof(scratch->digest));
    if (bpf_probe_read_user(scratch->digest, size, (void *)(part->address + part->size - size)))
        *part = (struct python_part){0};

    mix(&scratch->key, (uint64_t)part->width << 32 | part->size);
    for (int i = 0; i < DIGEST_WORDS; i++)
        mix(&scratch->key, scratch->digest[i]);
}

static __noinline void find_string(struct python_scratch *scratch, uint64_t offset,
                                   struct python_part *part)
{
    const struct python_layout *layout = &scratch->process.layout;
    uint64_t string = OBJECT_MEMBER(uint64_t, &scratch->code_object, offset);
    uint32_t state =
        (uint32_t)read_word(string + layout->string_state) >> (layout->string_kind_bit & 31);
    bool is_compact = state >> 3 & 1;
    bool is_ascii = state >> 4 & 1;

    part->width = is_compact ? state & 7 : 0;
    part->size = (uint32_t)read_word(string + layout->object_length) * part->width;
    part->address = string + (is_ascii ? layout->string_ascii_data : layout->string_wide_data);
    digest_part(scratch, part);
}

static __always_inline void find_line_table(struct python_scratch *scratch)
{
    const struct python_layout *layout = &scratch->process.layout;
    uint64_t bytes = OBJECT_MEMBER(uint64_t, &scratch->code_object, layout->code_line_table);
    uint64_t size = 0;

    scratch->line_table.width =
        !bpf_probe_read_user(&size, sizeof(size), (void *)(bytes + layout->object_length));
    scratch->line_table.size = (uint32_t)size;
    scratch->line_table.address = bytes + layout->bytes_data;
    digest_part(scratch, &scratch->line_table);
}

static __always_inline void copy_string(struct python_string *string,
                                        const struct python_part *part)
{
    uint64_t size = at_most(part->size, sizeof(string->characters));

    string->size = bpf_probe_read_user(string->characters, size, (void *)part->address) ? 0 : size;
    string->width = part->width;
}

/* Returns whether all of it was copied. */
static __always_inline bool copy_line_table(struct bpf_dynptr *output,
                                            const struct python_part *table)
{
    for (uint64_t done = 0; done < PYTHON_LINE_TABLE_LIMIT && done < table->size;
         done += LINE_TABLE_BLOCK) {
        void *block = bpf_dynptr_data(output, sizeof(struct code_record) + done, LINE_TABLE_BLOCK);
        uint64_t size = at_most(table->size - done, LINE_TABLE_BLOCK);

        if (!block || bpf_probe_read_user(block, size, (void *)(table->address + done)))
            return false;
    }
    return table->width != 0 && table->size <= PYTHON_LINE_TABLE_LIMIT;
}

/* Global, so that the verifier checks it once. */
__noinline int send_code(uint32_t context)
{
    struct python_scratch *scratch = bpf_map_lookup_elem(&python_space, &context);
    if (!scratch)
        return 0;

    uint64_t table_size = at_most(scratch->line_table.size, PYTHON_LINE_TABLE_LIMIT);
    uint64_t room = (table_size + LINE_TABLE_BLOCK - 1) / LINE_TABLE_BLOCK * LINE_TABLE_BLOCK;
    struct bpf_dynptr output;

    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct code_record) + room, 0, &output);
    struct code_record *record = bpf_dynptr_data(&output, 0, sizeof(*record));
    if (!record) {
        bpf_ringbuf_discard_dynptr(&output, 0);
        return 0;
    }

    record->type = RECORD_CODE;
    record->key = scratch->key;
    record->minor_version = scratch->process.layout.minor_version;
    record->first_line =
        OBJECT_MEMBER(int32_t, &scratch->code_object, scratch->process.layout.code_first_line);
    record->line_table_size = table_size;
    copy_string(&record->name, &scratch->name);
    copy_string(&record->file, &scratch->file);
    record->has_line_table = copy_line_table(&output, &scratch->line_table);
    bpf_ringbuf_submit_dynptr(&output, BPF_RB_NO_WAKEUP);

    /* Only now, so that no sample with this key can get into the ring before it. */
    uint8_t present = 1;
    bpf_map_update_elem(&sent_codes, &scratch->key, &present, BPF_ANY);
    return 0;
}

/* Reads the code object at `scratch->code` and sets its key. Returns 0 if it is not one. */
__noinline int identify_code(uint32_t context)
{
    struct python_scratch *scratch = bpf_map_lookup_elem(&python_space, &context);
    if (!scratch)
        return 0;

    const struct python_layout *layout = &scratch->process.layout;
    if (!read_object(&scratch->code_object, scratch->code, layout->code_span) ||
        OBJECT_MEMBER(uint64_t, &scratch->code_object, layout->object_type) !=
            scratch->process.code_type)
        return 0;

    scratch->key = scratch->lineage;
    mix(&scratch->key, scratch->code);
    mix(&scratch->key, OBJECT_MEMBER(uint32_t, &scratch->code_object, layout->code_first_line));
    find_string(scratch, layout->code_name, &scratch->name);
    find_string(scratch, layout->code_file, &scratch->file);
    find_line_table(scratch);

    if (!bpf_map_lookup_elem(&sent_codes, &scratch->key))
        send_code(context);
    return 1;
}

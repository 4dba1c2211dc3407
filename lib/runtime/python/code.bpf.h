/*
 * Sends a Python code object's name, file and line table to the collector when its key is new. BPF
 * copies them immediately, because a moment later the object may be freed and its address reused.
 */
#pragma once

#include "bpf/runtime/space.h"
#include "lib/runtime/python/code_key.h"

#define LINE_TABLE_BLOCK 1024

struct code_record {
    struct function_record header;
    struct python_code code;
};

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    return !bpf_probe_read_user(destination, size, (void *)address);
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
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!space)
        return 0;

    struct python_walk *walk = (struct python_walk *)space;
    uint64_t table_size = at_most(walk->line_table.size, PYTHON_LINE_TABLE_LIMIT);
    uint64_t room = (table_size + LINE_TABLE_BLOCK - 1) / LINE_TABLE_BLOCK * LINE_TABLE_BLOCK;
    struct bpf_dynptr output;

    if (!has_room_for_function(table_size))
        return 0;

    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct code_record) + room, 0, &output);
    struct code_record *record = bpf_dynptr_data(&output, 0, sizeof(*record));
    if (!record) {
        bpf_ringbuf_discard_dynptr(&output, 0);
        return 0;
    }

    record->header = (struct function_record){RECORD_FUNCTION, walk->key, space->tenant,
                                              RUNTIME_PYTHON, sizeof(record->code) + table_size};
    record->code.minor_version = walk->process.layout.minor_version;
    record->code.first_line =
        PYTHON_MEMBER(int32_t, &walk->code_object, walk->process.layout.code_first_line);
    record->code.line_table_size = table_size;
    copy_string(&record->code.name, &walk->name);
    copy_string(&record->code.file, &walk->file);
    record->code.has_line_table = copy_line_table(&output, &walk->line_table);
    bpf_ringbuf_submit_dynptr(&output, BPF_RB_NO_WAKEUP);
    note_function_sent(&walk->key);
    return 0;
}

/* Global for the same reason. Returns 0 if `walk->code` is no code object. */
__noinline int identify_code(uint32_t context)
{
    struct python_walk *walk = bpf_map_lookup_elem(&runtime_space, &context);
    if (!walk || !python_read_code(walk))
        return 0;

    if (!bpf_map_lookup_elem(&sent_functions, &walk->key))
        send_code(context);
    return 1;
}

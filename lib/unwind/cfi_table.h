/*
 * Finds the call frame information (CFI) for an address in .eh_frame or .debug_frame. The bytes are
 * untrusted, and borrowed: they must outlive the table and anything that is read from it.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

#define CFI_FUNCTION_LIMIT (16U << 20)

struct cfi_section {
    struct cursor bytes;
    uint64_t address;
    bool is_debug_frame;
};

/* An FDE, with what it takes from its CIE. */
struct cfi_function {
    uint64_t begin;
    uint64_t end;
    struct cursor initial_instructions;
    struct cursor instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
    const struct cfi_section *section;
};

struct cfi_entry {
    uint64_t begin;
    uint64_t offset;
};

/* A zeroed table is empty. */
struct cfi_table {
    struct cfi_section section;
    size_t count;
    /* The linker's sorted table, or else our own. */
    struct cursor header_entries;
    uint64_t header_address;
    VECTOR(struct cfi_entry) entries;
};

/* The address of the .eh_frame that an .eh_frame_hdr describes, or 0. */
uint64_t cfi_header_target(const struct cfi_section *header);

/* Uses the header's table if there is one, and otherwise reads the whole section to make one. */
void cfi_table_init(struct cfi_table *table, const struct cfi_section *section,
                    const struct cfi_section *header);
void cfi_table_deinit(struct cfi_table *table);

/* Uses only the header's table, and so allocates nothing. */
void cfi_table_init_from_header(struct cfi_table *table, const struct cfi_section *section,
                                const struct cfi_section *header);

/* The index of the last function that begins at or before `address`, else 0. */
size_t cfi_table_search(const struct cfi_table *table, uint64_t address);

uint64_t cfi_table_begin(const struct cfi_table *table, size_t index);
int cfi_table_get(const struct cfi_table *table, size_t index, struct cfi_function *function);

/* The function that covers `address`, or -ENOENT. */
int cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_function *function);

/* Reads a DW_EH_PE-encoded pointer from a cursor that lies within the section. */
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding);

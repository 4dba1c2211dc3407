/*
 * Parses one compilation unit's part of .debug_line, in DWARF 2 to 5: its header, its file entries,
 * and the instructions that produce its rows. The bytes are untrusted, and borrowed.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

#define LINE_PATH_LIMIT (1U << 20)

struct line_sections {
    struct cursor lines;
    struct cursor line_strings;
    struct cursor strings;
};

/* The directories or the files. Each is decoded when it is asked for. */
struct line_paths {
    /* Pairs of a field's meaning and its form. */
    struct cursor format;
    struct cursor entries;
    VECTOR(size_t) offsets;
};

struct line_program {
    const struct line_sections *sections;
    uint16_t version;
    bool is_wide;
    uint8_t instruction_length;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    struct line_paths directories;
    struct line_paths files;
    struct cursor instructions;
};

struct line_row {
    uint64_t address;
    uint32_t line;
    uint32_t file;
};

/* Where a reading of the rows stands. */
struct line_reader {
    struct cursor instructions;
    struct line_row row;
    /* The row is only the address at which a run of code ends. */
    bool is_end;
};

struct line_file {
    /* NULL for one of DWARF 4's that lies in the unit's own directory. */
    const char *directory;
    const char *name;
};

/* A program that cannot be read has no files and no rows. */
void line_program_init(struct line_program *program, const struct line_sections *sections,
                       uint64_t offset);
void line_program_deinit(struct line_program *program);

/* Returns false if there is no such file. */
bool line_program_file(const struct line_program *program, uint64_t number, struct line_file *file);

struct line_reader line_program_start(const struct line_program *program);

/* Moves to the next row. Returns false at the end, or where the instructions make no sense. */
bool line_program_next(const struct line_program *program, struct line_reader *reader);

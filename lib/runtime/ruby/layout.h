/*
 * Ruby's structs and constants, as far as a walk reads them. Compiled for BPF and for the host.
 * tests/e2e/ruby/test_ruby_layout.py checks them against each version's own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What differs between versions. Offsets are in bytes, and 0 where a version has no such member. */
struct ruby_layout {
    /* 31 for 3.1. */
    uint16_t version;
    uint16_t frame_size;
    uint16_t body_lines;
    uint16_t class_path;
    uint16_t class_attached;
    uint16_t singleton_flag;
    /* An operator's id is its serial number. Any other id has that above its scope. */
    uint16_t last_operator_id;
    /* What links a thread into the list of those that wait for the global lock. */
    uint16_t thread_link;
};

enum ruby_constant {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_TYPE_CLASS = 0x02,
    RUBY_TYPE_MODULE = 0x03,
    RUBY_TYPE_STRING = 0x05,
    RUBY_TYPE_ARRAY = 0x07,
    RUBY_TYPE_INCLUDED = 0x1c,

    /* The kinds of internal object, with their type. */
    RUBY_INTERNAL_MASK = 0xf01f,
    RUBY_INTERNAL_SPECIAL_VARIABLES = 0x201a,
    RUBY_INTERNAL_METHOD = 0x601a,
    RUBY_INTERNAL_CODE = 0x701a,

    RUBY_STRING_IS_APART = 0x2000,
    RUBY_ARRAY_IS_EMBEDDED = 0x2000,
    /* In 3.1, an embedded string has its length among its flags. */
    RUBY_STRING_LENGTH_SHIFT = 14,
    RUBY_STRING_LENGTH_MASK = 0x1f,

    RUBY_FRAME_KIND_MASK = 0x7fff0001,
    RUBY_FRAME_C_FUNCTION = 0x55550001,
    RUBY_FRAME_C_BLOCK = 0x66660001,
    RUBY_FRAME_EVALUATED = 0x77770001,
    RUBY_FRAME_DUMMY = 0x79990001,
    /* Its environment is not within another's. */
    RUBY_FRAME_IS_LOCAL = 0x02,
    RUBY_FRAME_ENDS_RUN = 0x20,
    /* It is a block that define_method has made into a method. */
    RUBY_FRAME_IS_BLOCK_METHOD = 0x40,

    RUBY_ID_SERIAL_SHIFT = 4,
    RUBY_ID_SCOPE_MASK = 0x0e,
    RUBY_IDS_IN_PAGE = 512,

    RUBY_THREAD_RACTOR = 24,
    /* In 3.1, where every thread has a native thread, its context is here. */
    RUBY_THREAD_NATIVE = 40,
    /* From this version, a thread's waker puts it among those that wait for the global lock. */
    RUBY_FIRST_PARKING_VERSION = 33,
    RUBY_NATIVE_THREAD_ID = 16,
    RUBY_RACTOR_ID = 8,

    /* For 3.1 and 3.2, which keep a class's name among its variables. */
    RUBY_CLASS_EXTENSION = 24,
    RUBY_EXTENSION_VARIABLES = 8,
    RUBY_CLASS_VALUES = 32,
    RUBY_THREAD_MACHINE = 32,
    RUBY_MACHINE_SHAPES = 376,
    RUBY_SHAPE_ID_SHIFT = 32,
    RUBY_SHAPE_OF_VARIABLE = 1,
};

/* rb_execution_context_t */
struct ruby_context {
    uint64_t stack;
    /* In words. The frames grow down from the stack's end. */
    uint64_t stack_size;
    uint64_t frame;
    uint64_t unread[3];
    uint64_t thread;
};

/* rb_control_frame_t */
struct ruby_frame {
    uint64_t pc;
    uint64_t sp;
    uint64_t code;
    uint64_t self;
    /* The address of an environment's flags. */
    uint64_t environment;
};

struct ruby_environment {
    uint64_t method;
    /* With tags in its low bits. */
    uint64_t outer;
    uint64_t flags;
};

/* The start of any object. The first of `words` is a method's definition, or code's body. */
struct ruby_object {
    uint64_t flags;
    uint64_t klass;
    uint64_t words[3];
};

/* rb_method_definition_t */
struct ruby_definition {
    uint64_t type;
    uint64_t function;
    uint64_t unread[2];
    uint64_t id;
    uint64_t serial;
};

/* In rb_iseq_constant_body, at the layout's `body_lines`. */
struct ruby_lines {
    uint64_t entries;
    uint64_t positions;
    uint32_t count;
    uint64_t index;
};

struct ruby_line_entry {
    int32_t line;
    uint32_t unread[2];
};

/* rb_iseq_constant_body */
struct ruby_body {
    uint32_t type;
    /* In words. */
    uint32_t size;
    uint64_t instructions;
    uint64_t unread[6];
    /* A string, or an array that begins with one. */
    uint64_t path;
    uint64_t base_label;
    uint64_t label;
    /* In 3.1 it is a tagged integer. */
    uint32_t first_line;
    uint32_t node[5];
    /* It has the lines, at one of two places. */
    uint64_t rest[5];
};

/*
 * The index gives each word of the instructions the number of its line entry. The first words have
 * that number spelled out. For the rest there are blocks with a bit for each word that has a new
 * one.
 */
#define RUBY_SPELLED_WORDS 54
#define RUBY_SPELLED_IN_WORD 9
#define RUBY_SPELLED_BITS 7
#define RUBY_BLOCK_WORDS 512

struct ruby_index_block {
    uint32_t rank;
    uint64_t inner_ranks;
    uint64_t bits[RUBY_BLOCK_WORDS / 64];
};

/* st_table, from its `entries_start`. */
#define RUBY_TABLE_BOUNDS 32
struct ruby_table {
    uint64_t first;
    uint64_t end;
    uint64_t entries;
};

struct ruby_table_entry {
    /* All ones if it has been deleted. */
    uint64_t hash;
    uint64_t id;
    uint64_t value;
};

/* rb_shape_t, in 3.2. */
struct ruby_shape {
    uint64_t edges;
    uint64_t id;
    uint32_t next_index;
    uint32_t capacity;
    uint8_t type;
    uint32_t parent;
};

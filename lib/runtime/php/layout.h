/*
 * PHP's structs and constants, as far as a walk reads them. Compiled for BPF and for the host.
 * tests/e2e/php/test_php_layout.py checks them against each version's headers.
 */
#pragma once

#include <stdint.h>

/* What differs between versions. Offsets are in bytes. */
struct php_layout {
    uint16_t globals_frame;
    /* The instruction that threw, while a frame handles that. */
    uint16_t globals_thrower;
    uint16_t function_instruction_count;
    uint16_t function_instructions;
    /* Its first and last lines follow. */
    uint16_t function_file;
    uint16_t function_handler;
    uint16_t generator_placeholder;
    uint16_t generator_flags;
};

enum php_constant {
    PHP_BUILT_IN_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVALUATED_CODE = 4,
    /* It stands in for a method that __call will handle. */
    PHP_FUNCTION_IS_TRAMPOLINE = 0x40000,

    PHP_FRAME_ENDS_RUN = 0x20000,
    PHP_FRAME_IS_GENERATOR = 0x1000000,

    PHP_TYPE_MASK = 0xf,
    PHP_TYPE_STRING = 6,
    PHP_CLASS_NAME = 8,
    PHP_GENERATOR_FRAME = 56,
    /* The generator that it is yielding from. */
    PHP_GENERATOR_DELEGATE = 152,
    PHP_GENERATOR_IS_RUNNING = 1,

    PHP_INSTRUCTION_SIZE = 32,
    PHP_INSTRUCTION_LINE = 24,
    /* The instructions that handle exceptions follow the thrower among the globals. */
    PHP_EXCEPTION_INSTRUCTIONS_SIZE = 3 * PHP_INSTRUCTION_SIZE,
};

/* zend_execute_data */
struct php_frame {
    uint64_t instruction;
    uint64_t call;
    /* In a generator's frame. */
    uint64_t generator;
    uint64_t function;
    uint64_t self;
    uint32_t flags;
    uint32_t argument_count;
    uint64_t previous;
};

#define PHP_FUNCTION_WORDS 23

/* zend_function */
union php_function {
    struct {
        uint8_t type;
        uint32_t flags;
        uint64_t name;
        uint64_t scope;
    };
    uint64_t words[PHP_FUNCTION_WORDS];
    uint32_t halves[2 * PHP_FUNCTION_WORDS];
};

/* zend_string. Its bytes follow. */
struct php_string {
    uint32_t references;
    uint32_t type;
    uint64_t hash;
    uint64_t size;
};

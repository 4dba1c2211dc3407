/* What the HotSpot stepper knows of one JVM, and the frames that it gives to the reader. */
#pragma once

#include "lib/runtime/stepper.h"

#define HOTSPOT_HEAP_LIMIT 3

/* A stepped frame's `stamp`. */
enum hotspot_frame_kind {
    /* `address` is a Method, `other` its fingerprint, and `position` a bytecode's index. */
    HOTSPOT_INTERPRETED = 1,
    /* They are an nmethod, its compile id, and an offset in its code. */
    HOTSPOT_COMPILED,
    /* They are any other CodeBlob, and the address of its name. */
    HOTSPOT_STUB,
};

/* Positions in compiled code that has no frame, where nothing inlined can be running. */
#define HOTSPOT_IN_PROLOGUE (-1)
#define HOTSPOT_IN_EPILOGUE (-2)

/*
 * Added to the position of a frame that is making a call, unless the JVM records everything. A call
 * to a stub such as arraycopy has no record, and the next record may be of quite another inlined
 * method.
 */
#define HOTSPOT_CALLING (1 << 30)

enum hotspot_collector {
    /* It moves objects only in pauses. */
    HOTSPOT_PAUSING_COLLECTOR,
    HOTSPOT_SHENANDOAH,
    /* It maps its heap once for each colour, so its references are plain addresses. */
    HOTSPOT_SINGLE_ZGC,
    HOTSPOT_GENERATIONAL_ZGC,
};

/* How references in the Java heap lead to objects. See references.h. */
struct hotspot_objects {
    uint64_t pause_flag_address;
    uint64_t narrow_base;
    uint8_t narrow_shift;
    bool is_narrow;
    /* An enum hotspot_collector. The members after it are for ZGC. */
    uint8_t collector;

    /* Offsets in the header of a forwarding table, and its size. */
    uint8_t table_page;
    uint8_t table_shift;
    uint8_t table_length;
    uint16_t table_size;

    /* The mask has the good colour if there are generations, and otherwise the stale ones. */
    uint64_t colour_mask_address;
    uint64_t offset_mask;
    uint64_t young_map;
    uint64_t old_map;
};

/* A part of the code cache. Its map has a byte for each segment, which leads back to a block. */
struct hotspot_heap {
    uint64_t begin;
    uint64_t end;
    uint64_t segment_map;
};

/* The members after `version` are offsets and sizes, unless they say otherwise. */
struct hotspot_process {
    struct hotspot_heap heaps[HOTSPOT_HEAP_LIMIT];
    uint64_t interpreter;
    /* Where the interpreter's size is. It shrinks once the interpreter has been generated. */
    uint64_t interpreter_size_address;
    uint64_t call_stub_return;
    struct hotspot_objects objects;

    uint8_t version;
    uint8_t segment_shift;
    /* `blob_code` leads to an address rather than to an offset. */
    bool has_code_address;
    /* `chunk_bottom` leads to the number of words above the bottom, rather than below it. */
    bool has_argument_size;
    /* It has -XX:+DebugNonSafepoints. */
    bool records_everything;

    uint16_t block_header_size;
    uint16_t blob_name;
    uint16_t blob_size;
    uint16_t blob_header_size;
    uint16_t blob_code;
    uint16_t blob_frame_complete;
    uint16_t blob_frame_size;

    uint16_t nmethod_size;
    uint16_t nmethod_compile_id;
    uint16_t nmethod_exception_handler;
    uint16_t nmethod_stubs;
    uint16_t nmethod_original_pc;

    uint16_t method_constant_part;
    uint16_t constant_part_size;
    uint16_t constant_part_pool;
    uint16_t constant_part_code_size;
    uint16_t constant_part_name;
    uint16_t pool_size;
    uint16_t pool_class;
    uint16_t class_name;
    uint16_t symbol_hash;

    /* For virtual threads. They are 0 before Java 21. */
    uint16_t thread_last_sp;
    uint16_t thread_object;
    uint16_t thread_continuation;
    uint16_t continuation_tail;
    uint16_t chunk_parent;
    uint16_t chunk_size;
    uint16_t chunk_sp;
    uint16_t chunk_bottom;
    uint16_t chunk_stack;

    /* From the flag of `objects` to the count of collections, or 0. */
    int16_t collection_count;
};

_Static_assert(sizeof(struct hotspot_process) <= RUNTIME_DETAIL_WORDS * sizeof(uint64_t),
               "it is a stepper's detail");

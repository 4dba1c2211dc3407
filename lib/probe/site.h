/*
 * A site is one place where a probe fires, together with what to read there. Every kind of probe is
 * reduced to sites, so BPF need not know about the kinds. Compiled for BPF and for the host.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROBE_LIMIT 64
#define PROBE_ARGUMENT_LIMIT 16
#define PROBE_STRING_LIMIT 256
#define PROBE_SITE_LIMIT 1024

/* In place of a word of the context. */
#define PROBE_NO_WORD UINT16_MAX

/*
 * base + (index << scale) + displacement, or the memory there. `base` and `index` are where words
 * lie in the program's context: its registers, its arguments or a tracepoint's record.
 */
struct probe_operand {
    int64_t displacement;
    uint16_t base;
    uint16_t index;
    uint8_t scale;
    /* The result is cut to this many bytes, and widened again. */
    uint8_t size;
    bool is_signed;
    bool is_memory;
};

enum probe_form {
    PROBE_FORM_UNREADABLE,
    PROBE_FORM_SIGNED,
    PROBE_FORM_UNSIGNED,
    PROBE_FORM_POINTER,
    /* The rest are strings. The operand is the address of one that ends with a zero. */
    PROBE_FORM_STRING,
    /* The same, but its length is the context's word at `extent`, as Go has it. */
    PROBE_FORM_COUNTED_STRING,
    /* It lies in the context, at the displacement, and has room for `extent` bytes. */
    PROBE_FORM_ARRAY,
    /* The operand has a length above an offset, which counts from `extent` into the context. */
    PROBE_FORM_LOCATED_STRING,
};

struct probe_fetch {
    struct probe_operand operand;
    uint32_t form;
    uint32_t extent;
};

/* A mark is a note on one call of a function, which outlasts a jump. */
enum probe_action {
    PROBE_FIRE,
    /* At a jump that does not end the call. */
    PROBE_MARK,
    /* At an entry that the function itself jumps to. */
    PROBE_FIRE_UNLESS_MARKED,
    /* At a return of a function that ours has jumped to, which others may call too. */
    PROBE_FIRE_IF_MARKED,
    /* At a return of a function that leaves marks. */
    PROBE_FIRE_AND_UNMARK,
    /* In a caller, just after its call. It fires for a call whose end was put off until then. */
    PROBE_FIRE_IF_LANDED,
};

/* Below these are the architecture's condition codes. */
enum {
    PROBE_ALWAYS = 16,
    /* `jump` leads out of the code from `before` bytes back to `after` bytes on. */
    PROBE_IF_LEAVING,
};

struct probe_trigger {
    struct probe_operand jump;
    uint32_t before;
    uint32_t after;
    uint32_t action;
    uint32_t condition;
    /* At a jump out of the function: it is put off if the return address has a breakpoint. */
    uint64_t may_land;
};

/* In place of the index of the weight. */
enum {
    PROBE_WEIGHS_ONE = PROBE_ARGUMENT_LIMIT,
    PROBE_WEIGHS_NOTHING,
};

struct probe_site {
    struct probe_trigger trigger;
    /* Only this process, unless 0. */
    uint32_t pid;
    uint8_t probe;
    /* 1 at the end of a span. */
    uint8_t end;
    /* The next site is at the same instruction, and fires after this one. */
    bool has_partner;
    bool takes_stack;
    bool is_user;
    bool is_go;
    /* Whether the ends of its span are to be matched by goroutine, and by depth. */
    bool shows_goroutine;
    bool shows_depth;
    /* Which argument is the weight. */
    uint8_t weight;
    uint32_t argument_count;
    struct probe_fetch arguments[PROBE_ARGUMENT_LIMIT];
};

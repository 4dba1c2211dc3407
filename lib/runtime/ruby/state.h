/* The state of a walk of Ruby frames. Plain data, for BPF and the host. */
#pragma once

#include "lib/arch/ruby.h"
#include "lib/runtime/chain/walk.h"
#include "lib/runtime/ruby/layout.h"

/*
 * Labels whose bytes are in the interpreter's file. A forked child has none of a file's pages until
 * it touches them, and BPF cannot bring them in. So these are known by their addresses.
 */
#define RUBY_LITERALS "<main>", "<top (required)>", "singleton class", "<compiled>"
#define RUBY_LITERAL_COUNT 4
/* A linker may keep several copies of one. */
#define RUBY_LITERAL_COPIES 4

/* The `detail` of facts, where it has places, and of a process, where it has addresses. */
struct __attribute__((may_alias)) ruby_process {
    /* Of the running thread's or fiber's execution context. */
    struct thread_local_place context;
    /* The variable with the array of the pages of ids' names. */
    uint64_t id_pages;
    /* vm_exec, which is called once for each run, and the part that an optimizer moved away. */
    struct code_range entry;
    struct code_range cold_entry;
    /* All of the file's code. */
    struct code_range text;
    /* From the start of `text`, or 0. */
    int32_t literals[RUBY_LITERAL_COUNT][RUBY_LITERAL_COPIES];
    struct ruby_layout layout;
};

_Static_assert(sizeof(struct ruby_process) <= RUNTIME_DETAIL_WORDS * 8, "it is a detail");

/* What is copied for a function. */
enum ruby_piece {
    /* In a method, only what comes before the method's name, as "block in " does. */
    RUBY_PIECE_LABEL,
    RUBY_PIECE_CLASS,
    RUBY_PIECE_METHOD,
    RUBY_PIECE_PATH,
    RUBY_PIECE_LINES,
    RUBY_PIECE_INDEX,
};

enum ruby_word {
    RUBY_WORD_FIRST_LINE,
    /* A bit for the literal that is the label, if one is. */
    RUBY_WORD_LITERAL,
    RUBY_WORD_IS_SINGLETON,
};

/* A search of a class's variables, in 3.1 and 3.2. */
struct ruby_search {
    /* 0 if there is no search. */
    uint64_t klass;
    bool is_singleton;
    /* The number of a table entry in 3.1, or of a shape in 3.2. */
    uint64_t next;
    uint64_t shapes;
    struct ruby_table table;
    struct ruby_table_entry entry;
    struct ruby_shape shape;
};

struct ruby_naming {
    uint64_t klass;
    /* The next class or module on the way to the name. */
    uint64_t next;
    uint32_t step_count;
    uint32_t is_singleton;
    /* Empty if there is no name. */
    struct chain_bytes text;
};

struct ruby_walk {
    /* A position is in words of instructions. */
    struct chain_walk chain;

    struct ruby_context context;
    uint64_t next_frame;
    uint64_t frames_end;
    struct chain_block frame_block;
    struct chain_block environment_block;

    /* The frame that is being added, with its own flags. */
    struct ruby_frame frame;
    uint64_t flags;
    /* The next environment to look in for a block's method, or 0. */
    uint64_t outer;
    /* Its code is in a string that was evaluated, and so may have replaced other code. */
    bool is_evaluated;
    struct ruby_environment environment;

    /* 0 if the frame is in no method. */
    uint64_t klass;
    struct ruby_definition definition;
    struct ruby_body body;
    struct ruby_lines lines;
    struct chain_bytes label;
    uint64_t literal;
    struct chain_bytes path;

    /* The frame waits for its class's name. */
    bool is_naming;
    /* That of the last frame that needed one. A stack often has many methods of one class. */
    struct ruby_naming naming;
    uint64_t class_step_count;

    /* Room to work in. */
    struct ruby_object object;
    uint8_t code[RUBY_CODE_SIZE];
    struct chain_bytes text;
    struct ruby_search search;
};

static inline const struct ruby_process *ruby_process_of(const struct ruby_walk *walk)
{
    return (const struct ruby_process *)walk->chain.detail;
}

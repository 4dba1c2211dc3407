/* Recognises PHP by its exported symbols, and decodes what the walker has copied for a function. */
#include "lib/runtime/reader.h"

#include "lib/arch/php.h"
#include "lib/base/text.h"
#include "lib/runtime/chain/copy.h"
#include "lib/runtime/code.h"
#include "lib/runtime/php/state.h"
#include "lib/runtime/php/versions.h"
#include "lib/unwind/cfi_rule.h"

/* A loop that is longer than this has the instructions' code within it, as gcc builds it. */
#define LEAST_THREADED_LOOP_SIZE (8U << 10)

enum mark {
    MARK_LOOP,
    MARK_ANY_VERSION,
    /* A build with ZTS has a copy for each thread instead. */
    MARK_GLOBALS,
    MARK_FIRST_CALLER,
    MARK_COUNT = MARK_FIRST_CALLER + JIT_CALLER_LIMIT,
};

static const char *const mark_names[MARK_COUNT] = {
    "execute_ex",   "get_zend_version",   "executor_globals",
    "zend_execute", "zend_call_function", "zend_generator_resume",
};

/* What follows the first occurrence of a prefix, as far as its end. Empty if there is none. */
static const char *find_text(struct cursor data, const char *prefix)
{
    const uint8_t *found = data.left ? memmem(data.next, data.left, prefix, strlen(prefix)) : NULL;
    struct cursor rest = cursor_at(data, found ? (size_t)(found - data.next) : data.left);

    cursor_take(&rest, strlen(prefix));
    return cursor_string(&rest);
}

/* An extension's build is as in "API20220829,NTS", and may end with ",debug". */
static const struct php_version *find_version(const struct object *object, char *text, size_t size)
{
    struct cursor data = object_section_bytes(object, ".rodata", NULL);
    char *options;
    const struct php_version *version =
        php_version_for(20000000 + (unsigned)strtoul(find_text(data, "API20"), &options, 10));
    const char *release = find_text(data, "X-Powered-By: PHP/");

    snprintf(text, size, "%.*s%s", (int)strspn(release, "0123456789."), release,
             text_starts_with(options, ",TS") ? " ZTS" : "");
    return version;
}

/* The rule that most of the loop has. It is not the first, which is from before the prologue. */
static struct unwind_rule find_loop_rule(const struct unwind_source *source, struct code_range loop)
{
    struct cfi_function function;
    struct cfi_rows rows;
    struct unwind_rule rule = {RULE_NONE};
    uint64_t longest = 0;

    if (cfi_table_find(&source->eh_frame, loop.begin, &function))
        return rule;

    cfi_rows_init(&rows, &function);
    while (cfi_rows_next(&rows) > 0) {
        if (rows.end - rows.begin > longest) {
            longest = rows.end - rows.begin;
            rule = cfi_rule_from_row(&function, &rows.row, rows.begin);
        }
    }
    return rule;
}

static struct loop_hints make_hints(const struct unwind_source *source, const struct symbol *marks)
{
    struct code_range loop = code_of_symbol(&marks[MARK_LOOP]);
    struct loop_hints hints = {loop, code_find_cold_part(source, loop)};

    /* Any other loop calls the JIT's code, which then has ordinary frames. */
    if (loop.end - loop.begin < LEAST_THREADED_LOOP_SIZE)
        return hints;

    hints.has_position_register = true;
    hints.position_register = PHP_INSTRUCTION_REGISTER;
    hints.jit_rule = find_loop_rule(source, loop);
    hints.jit_stride = PHP_TRACE_EXIT_SIZE;
    if (hints.jit_rule.kind == RULE_OFFSET)
        hints.jit_tries = hints.jit_rule.base == ARCH_SP ? 2 : 1;
    for (size_t i = 0; i < JIT_CALLER_LIMIT; i++)
        hints.jit_callers[i] = code_of_symbol(&marks[MARK_FIRST_CALLER + i]);
    return hints;
}

static bool recognise(const struct unwind_source *source, struct runtime_facts *facts)
{
    struct symbol marks[MARK_COUNT] = {0};
    uint64_t shift;

    symbols_find_by_name(source->object, mark_names, MARK_ANY_VERSION + 1, marks);
    if (!marks[MARK_ANY_VERSION].address ||
        !code_find_shift(source->object, marks[MARK_LOOP].address, &shift))
        return false;

    symbols_find_by_name(source->object, mark_names, MARK_COUNT, marks);
    const struct php_version *version =
        find_version(source->object, facts->version, sizeof(facts->version));
    if (!version || !marks[MARK_GLOBALS].address)
        return true;

    struct php_process places = {marks[MARK_GLOBALS].address + shift, version->layout};
    struct loop_hints hints = make_hints(source, marks);

    facts->is_walkable = true;
    facts->code_offset = marks[MARK_LOOP].address + shift;
    facts->hints = loop_hints_moved(&hints, shift);
    memcpy(facts->detail, &places, sizeof(places));
    return true;
}

static void decode_name(const struct chain_pieces *copy, struct buffer *name)
{
    static const char *const kinds[] = {
        [PHP_MAIN] = "{main}", [PHP_INCLUDED] = "{include}", [PHP_EVALUATED] = "{eval}"};
    uint64_t kind = copy->words[PHP_WORD_KIND];

    if (kind != PHP_NAMED && kind < ARRAY_SIZE(kinds))
        buffer_append_text(name, kinds[kind]);

    /* An anonymous class has its place after a zero byte. */
    chain_append_text(name, copy->pieces[PHP_PIECE_CLASS]);
    if (copy->pieces[PHP_PIECE_CLASS].left > 0)
        buffer_append_text(name, "::");
    chain_append_text(name, copy->pieces[PHP_PIECE_NAME]);
}

static void decode(struct cursor bytes, struct runtime_function *function)
{
    struct chain_pieces copy = chain_pieces_of(bytes);

    decode_name(&copy, &function->name);
    chain_append_text(&function->file, copy.pieces[PHP_PIECE_FILE]);
    function->first_line = (uint32_t)copy.words[PHP_WORD_FIRST_LINE];
    function->has_lines_as_positions = true;
}

const struct runtime_reader php_reader = {
    .recognise = recognise,
    .decode = decode,
    .hidden_names = (const char *const[]){NULL},
};

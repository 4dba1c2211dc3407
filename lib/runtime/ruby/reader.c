/*
 * Recognises Ruby by its exported symbols. It exports few of the things that a walk needs, so those
 * are found through the instructions of the functions that it does export.
 */
#include "lib/runtime/reader.h"

#include "lib/arch/ruby.h"
#include "lib/runtime/code.h"
#include "lib/runtime/references.h"
#include "lib/runtime/ruby/decode.h"
#include "lib/runtime/ruby/state.h"
#include "lib/runtime/ruby/versions.h"

/* The interpreter's loop is at least twice this long, and the functions around it at most half. */
#define LEAST_LOOP_SIZE (8U << 10)
/* From a table's count of ids to its array of them. */
#define ID_PAGES_OFFSET 16
#define ID_SEARCH_LIMIT 32

enum mark {
    MARK_VERSION,
    MARK_ENGINE,
    /* It returns a member of the current context. */
    MARK_READS_CONTEXT,
    MARK_READS_IDS,
    /* It calls vm_exec. */
    MARK_RUNS_CODE,
    /* vm_exec itself, which is exported up to 3.2. */
    MARK_ENTRY,
    MARK_COUNT,
};

static const char *const mark_names[MARK_COUNT] = {
    [MARK_VERSION] = "ruby_version",     [MARK_ENGINE] = "ruby_engine",
    [MARK_READS_CONTEXT] = "rb_errinfo", [MARK_READS_IDS] = "rb_id2str",
    [MARK_RUNS_CODE] = "rb_iseq_eval",   [MARK_ENTRY] = "rb_vm_exec",
};

/* The function that a reference calls or jumps to the start of. Otherwise it is empty. */
static struct code_range find_callee(const struct unwind_source *source,
                                     const struct reference *reference)
{
    struct code_range callee = code_find_function(source, reference->target);

    return reference->kind != REFERENCE_DATA && callee.begin == reference->target
               ? callee
               : (struct code_range){0};
}

static uint64_t size_of(struct code_range range)
{
    return range.end - range.begin;
}

static struct code_range find_largest_callee(const struct unwind_source *source,
                                             struct code_range function)
{
    AUTO_VECTOR struct references references = {0};
    struct code_range largest = {0};

    references_list(source->object, function, &references);
    vector_for_each(&references, reference) {
        struct code_range callee = find_callee(source, reference);

        largest = size_of(callee) > size_of(largest) ? callee : largest;
    }
    return largest;
}

/* The caller's last call is to vm_exec, and that calls the loop. */
static struct code_range find_entry(const struct unwind_source *source, struct code_range caller)
{
    AUTO_VECTOR struct references references = {0};

    references_list(source->object, caller, &references);
    for (size_t i = references.count, tries = 0; i-- > 0 && tries < ID_SEARCH_LIMIT; tries++) {
        struct code_range callee = find_callee(source, &references.items[i]);

        if (size_of(find_largest_callee(source, callee)) >= LEAST_LOOP_SIZE)
            return callee;
    }
    return (struct code_range){0};
}

/* A lookup compares an id with the table's four-byte count, and then reads the array. */
static uint64_t match_id_pages(const struct references *references)
{
    uint64_t count = 0;

    vector_for_each(references, reference) {
        if (reference->kind != REFERENCE_DATA)
            continue;
        if (count && reference->size == ARCH_WORD && reference->target == count + ID_PAGES_OFFSET)
            return reference->target;
        count = reference->size == sizeof(uint32_t) ? reference->target : count;
    }
    return 0;
}

/* Searches a function and then its callees, nearest first. */
static uint64_t find_id_pages(const struct unwind_source *source, struct code_range lookup)
{
    struct code_range queue[ID_SEARCH_LIMIT] = {lookup};
    size_t count = 1;
    uint64_t found = 0;

    for (size_t i = 0; i < count && !found; i++) {
        AUTO_VECTOR struct references references = {0};

        references_list(source->object, queue[i], &references);
        found = match_id_pages(&references);
        for (size_t j = 0; j < references.count && count < ID_SEARCH_LIMIT; j++) {
            queue[count] = find_callee(source, &references.items[j]);
            count += size_of(queue[count]) > 0;
        }
    }
    return found;
}

static struct code_range find_text(const struct object *object)
{
    GElf_Shdr header;

    return object_find_section(object, ".text", &header)
               ? (struct code_range){header.sh_addr, header.sh_addr + header.sh_size}
               : (struct code_range){0};
}

/* A copy may be a whole string, or the end of a longer one. The first kind are the likelier. */
static void find_literal(const struct object *object, const char *literal, uint64_t origin,
                         int32_t *copies)
{
    uint64_t address = 0;
    struct cursor data = object_section_bytes(object, ".rodata", &address);
    size_t count = 0;

    for (int is_whole = 1; is_whole >= 0; is_whole--) {
        for (size_t at = 1; at < data.left && count < RUBY_LITERAL_COPIES; at++) {
            const uint8_t *found =
                memmem(data.next + at, data.left - at, literal, strlen(literal) + 1);
            if (!found)
                break;

            at = (size_t)(found - data.next);
            if ((found[-1] == '\0') == is_whole)
                copies[count++] = (int32_t)(address + at - origin);
        }
    }
}

/* The frame's size is as it is before the pushes. */
static struct unwind_rule make_jit_rule(void)
{
    struct unwind_rule rule = {RULE_OFFSET, .base = ARCH_SP, .offset = ARCH_CALL_PUSH_SIZE,
                               .return_at = -1};

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        rule.saved[slot] = RULE_SAME;
        for (uint32_t push = 0; push < RUBY_JIT_PUSHES; push++) {
            if (ruby_jit_pushed_register(push) == arch_saved_register(slot))
                rule.saved[slot] = (int16_t)(rule.return_at - 1 - (int)push);
        }
    }
    return rule;
}

/*
 * Up to 3.2, helpers of the loop's call the JIT's code too, so the caller may be anywhere in the
 * file's code. The registers that it has pushed may point there as well, so those are passed over.
 */
static struct loop_hints make_hints(const struct unwind_source *source, struct code_range entry,
                                    struct code_range loop, struct code_range text)
{
    return (struct loop_hints){loop,
                               code_find_cold_part(source, loop),
                               .jit_rule = make_jit_rule(),
                               .jit_tries = JIT_TRY_LIMIT,
                               .jit_stride = ARCH_WORD,
                               .jit_callers = {entry, loop, text},
                               .first_tries = {0, 0, RUBY_JIT_PUSHES}};
}

static bool find_places(const struct unwind_source *source, const struct symbol *marks,
                        const struct ruby_layout *layout, struct runtime_facts *facts)
{
    struct code_range entry = marks[MARK_ENTRY].address
                                  ? code_of_symbol(&marks[MARK_ENTRY])
                                  : find_entry(source, code_of_symbol(&marks[MARK_RUNS_CODE]));
    struct code_range loop = find_largest_callee(source, entry);
    struct ruby_process places = {.id_pages =
                                      find_id_pages(source, code_of_symbol(&marks[MARK_READS_IDS])),
                                  .layout = *layout};
    uint64_t shift;

    if (size_of(loop) < LEAST_LOOP_SIZE || !places.id_pages ||
        !code_find_shift(source->object, loop.begin, &shift) ||
        !references_find_thread_local(source->object, code_of_symbol(&marks[MARK_READS_CONTEXT]),
                                      &places.context))
        return false;

    struct code_range text = find_text(source->object);
    struct loop_hints hints = make_hints(source, entry, loop, text);
    places.context.entry += shift;
    places.id_pages += shift;
    places.text = code_range_moved(text, shift);
    places.entry = code_range_moved(entry, shift);
    places.cold_entry = code_range_moved(code_find_cold_part(source, entry), shift);

    for (size_t i = 0; i < RUBY_LITERAL_COUNT; i++)
        find_literal(source->object, (const char *[]){RUBY_LITERALS}[i], text.begin,
                     places.literals[i]);

    facts->code_offset = loop.begin + shift;
    facts->hints = loop_hints_moved(&hints, shift);
    memcpy(facts->detail, &places, sizeof(places));
    return true;
}

static bool recognise(const struct unwind_source *source, struct runtime_facts *facts)
{
    struct symbol marks[MARK_COUNT] = {0};

    symbols_find_by_name(source->object, mark_names, MARK_ENGINE + 1, marks);
    if (!marks[MARK_VERSION].address || !marks[MARK_ENGINE].address)
        return false;

    /* A program that embeds the library may have room for a copy of the version, and no code. */
    symbols_find_by_name(source->object, mark_names, MARK_COUNT, marks);
    if (!marks[MARK_READS_CONTEXT].address)
        return false;

    struct cursor text = object_bytes_at(source->object, marks[MARK_VERSION].address);
    snprintf(facts->version, sizeof(facts->version), "%s", cursor_string(&text));

    char *rest;
    unsigned major = (unsigned)strtoul(facts->version, &rest, 10);
    const struct ruby_layout *layout =
        *rest == '.' ? ruby_layout_for(major, (unsigned)strtoul(rest + 1, NULL, 10)) : NULL;

    facts->is_walkable = layout && find_places(source, marks, layout, facts);
    return true;
}

const struct runtime_reader ruby_reader = {
    .recognise = recognise,
    .decode = ruby_decode,
    .hidden_names = (const char *const[]){NULL},
};

/*
 * .eh_frame with and without its header, and .debug_frame. Each row's rule must take the same step
 * as the row's own DWARF does, expressions included.
 */
#include "lib/unwind/cfi_rule.h"
#include "lib/unwind/general_step.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/rules.h"

#define FUNCTION_LIMIT 16
#define ROW_LIMIT 32

struct placement {
    uint16_t is_debug_frame;
    uint16_t header_address;
    uint16_t frames_address;
};

struct walker_host {
    struct unwind_rule rule;
};

/* All memory can be read, and each word points a little way up the stack. */
static enum unwind_status walker_read(struct walker_host *host, uint64_t address, uint64_t *value)
{
    (void)host;
    *value = address + ARCH_PAGE_SIZE;
    return UNWIND_CONTINUE;
}

static enum unwind_status walker_find_rule(struct walker_host *host, uint64_t address,
                                           struct unwind_rule *rule)
{
    (void)address;
    *rule = host->rule;
    return UNWIND_CONTINUE;
}

static void check_step(const struct cfi_function *function, const struct cfi_row *row, uint64_t pc)
{
    struct walker_host host = {cfi_rule_from_row(function, row, pc)};
    struct unwind_state by_rule;
    struct unwind_rule rule;
    struct unwind_frame frame;

    fuzz_check_rule(&host.rule);
    for (uint64_t number = 0; number < ARCH_REGISTER_COUNT; number++)
        by_rule.registers[number] = (number == ARCH_SP ? 1 : 2 + number) << 20;
    unwind_state_start(&by_rule, pc);

    /* DWARF's comparisons and the walker's own checks may each refuse a step that the other takes.
     */
    struct unwind_state by_dwarf = by_rule;
    if (general_step(&host, &by_dwarf, function, row) ||
        (host.rule.kind != RULE_OFFSET && host.rule.kind != RULE_INDIRECT) ||
        walker_step(&host, &by_rule, &rule, &frame))
        return;

    REQUIRE(by_rule.pc == by_dwarf.pc && by_rule.registers[ARCH_SP] == by_dwarf.registers[ARCH_SP]);
    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        uint32_t number = arch_saved_register(slot);
        uint64_t value;

        if (!walker_get_register(&host, &by_rule, number, &value))
            REQUIRE((by_dwarf.known >> number & 1) && value == by_dwarf.registers[number]);
    }
}

static void check_function(const struct cfi_function *function)
{
    uint64_t reached = function->begin;
    uint64_t last_begin = 0;
    struct cfi_rows rows;

    REQUIRE(fuzz_lies_within(function->instructions, function->section->bytes));
    REQUIRE(fuzz_lies_within(function->initial_instructions, function->section->bytes));

    cfi_rows_init(&rows, function);
    for (size_t i = 0; i < ROW_LIMIT && cfi_rows_next(&rows) > 0; i++) {
        REQUIRE(rows.begin == reached && rows.begin < rows.end && rows.end <= function->end);
        check_step(function, &rows.row, rows.end - 1);
        last_begin = rows.begin;
        reached = rows.end;
    }

    if (reached > function->begin)
        REQUIRE(cfi_rows_find(&rows, function, reached - 1) == 0 && rows.begin == last_begin);
}

void fuzz_one(struct cursor input)
{
    struct placement placement = cursor_value(&input, struct placement);
    AUTO_PART struct cursor header_bytes = fuzz_take_part(&input);
    struct cfi_section header = {header_bytes, placement.header_address};
    struct cfi_section frames = {input, placement.frames_address, placement.is_debug_frame & 1};
    struct cfi_table table;

    cfi_table_init(&table, &frames, cfi_header_target(&header) ? &header : NULL);
    for (size_t i = 0; i < table.count && i < FUNCTION_LIMIT; i++) {
        uint64_t address = cfi_table_begin(&table, i);
        struct cfi_function function;

        if (cfi_table_get(&table, i, &function) == 0)
            check_function(&function);
        if (cfi_table_find(&table, address, &function) == 0)
            REQUIRE(function.begin <= address && address < function.end);
    }
    cfi_table_deinit(&table);
}

static void seed_sections(const char *specimen, const char *header_name, const char *frames_name)
{
    AUTO_BUFFER struct buffer image = {0};
    AUTO_BUFFER struct buffer seed = {0};
    struct object *object = NULL;
    uint64_t addresses[2] = {0};

    fuzz_read_specimen(specimen, &image);
    AUTO_CLOSE int file = fuzz_file(fuzz_bytes_of(&image));
    REQUIRE(object_open(file, &object) == 0);

    struct cursor header = object_section_bytes(object, header_name, &addresses[0]);
    struct cursor frames = object_section_bytes(object, frames_name, &addresses[1]);
    struct placement placement = {strcmp(frames_name, ".debug_frame") == 0, (uint16_t)addresses[0],
                                  (uint16_t)addresses[1]};

    REQUIRE(frames.left > 0);
    buffer_append_value(&seed, placement);
    fuzz_append_part(&seed, header.next, header.left);
    buffer_append(&seed, frames.next, frames.left);
    fuzz_seed(seed.items, seed.count);
    object_close(object);
}

void fuzz_make_seeds(void)
{
    seed_sections("eh-frame", ".eh_frame_hdr", ".eh_frame");
    seed_sections("eh-frame", "none", ".eh_frame");
    seed_sections("debug-frame", "none", ".debug_frame");
    seed_sections("python", "none", ".eh_frame");
}

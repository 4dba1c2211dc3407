/* Compiled rules against libdw's reading of the same CFI, at every row of real libraries. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>

#include "lib/base/file.h"
#include "lib/unwind/source.h"
#include "tests/unit/support/test.h"

struct row_counts {
    size_t rows;
    size_t general;
};

static int open_library(const char *name)
{
    struct link_map *library = NULL;

    assert_int_equal(dlinfo(dlopen(name, RTLD_LAZY), RTLD_DI_LINKMAP, &library), 0);
    return open(library->l_name, O_RDONLY | O_CLOEXEC);
}

static const struct unwind_rule *rule_at(struct unwind_source *source, uint64_t offset)
{
    return chunk_rule_at(&unwind_source_chunk(source, offset)->chunk, offset);
}

static void check_cfa(Dwarf_Frame *frame, const struct unwind_rule *rule, uint64_t address)
{
    Dwarf_Op *ops;
    size_t count;

    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
    bool is_plain = ops[0].atom == DW_OP_bregx;
    int64_t offset = (int64_t)(is_plain ? ops[0].number2 : ops[0].number);

    /* The linkage table's expression: eight more from some byte of each entry on. */
    if (count == 9 && address % 16 >= (uint64_t)ops[4].atom - DW_OP_lit0)
        offset += 8;

    assert_int_equal(rule->base, is_plain ? ops[0].number : (uint64_t)ops[0].atom - DW_OP_breg0);
    assert_int_equal(rule->offset, offset);
    assert_int_equal(rule->kind,
                     count > 1 && ops[1].atom == DW_OP_deref ? RULE_INDIRECT : RULE_OFFSET);
    assert_int_equal(rule->addend, count == 3 ? ops[2].number : 0);
}

/* libdw's location for a register, in the terms of a rule. */
static int64_t expected_place(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;

    assert_int_equal(dwarf_frame_register(frame, number, storage, &ops, &count), 0);
    if (count == 0)
        return ops ? RULE_LOST : RULE_SAME;
    if (ops[0].atom == DW_OP_regx)
        return (int64_t)ops[0].number;
    return count == 1 ? 0 : (int64_t)ops[1].number / 8;
}

static void check_row(Dwarf_Frame *frame, const struct unwind_rule *rule, uint64_t address,
                      struct row_counts *counts)
{
    bool is_signal;

    dwarf_frame_info(frame, NULL, NULL, &is_signal);
    counts->rows++;
    counts->general += rule->kind == RULE_GENERAL;
    assert_int_equal(rule->kind == RULE_SIGNAL, is_signal);
    assert_int_equal(rule->kind == RULE_OUTERMOST, expected_place(frame, ARCH_PC) == RULE_LOST);
    if (rule->kind == RULE_SIGNAL || rule->kind == RULE_OUTERMOST || rule->kind == RULE_GENERAL)
        return;

    check_cfa(frame, rule, address);
    assert_int_equal(rule->return_at, expected_place(frame, ARCH_PC));
    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        int64_t expected = expected_place(frame, (int)arch_saved_register(slot));

        /* libdw 0.188 takes rbx for undefined until the CFI mentions it; the ABI preserves it. */
        if (slot != 0 || expected != RULE_LOST || rule->saved[slot] != RULE_SAME)
            assert_int_equal(rule->saved[slot], expected);
    }
}

static void check_segment(struct unwind_source *source, Dwarf_CFI *cfi,
                          const struct object_segment *segment, struct row_counts *counts)
{
    for (uint64_t address = segment->address; address < segment->address + segment->size;) {
        AUTO_FREE Dwarf_Frame *frame = NULL;
        Dwarf_Addr end = address + 1;

        if (dwarf_cfi_addrframe(cfi, address, &frame) == 0)
            dwarf_frame_info(frame, NULL, &end, NULL);

        /* Both ends of each row. */
        const uint64_t probes[] = {address, end - 1};
        for (size_t i = 0; frame && i < ARRAY_SIZE(probes); i++) {
            uint64_t offset = probes[i] - segment->address + segment->offset;

            check_row(frame, rule_at(source, offset), probes[i], counts);
        }
        address = end;
    }
}

static void check_library(const char *name, size_t least_rows)
{
    AUTO_CLOSE int descriptor = open_library(name);
    struct object *object;
    struct unwind_source source;
    struct row_counts counts = {0};

    assert_int_equal(object_open(descriptor, &object), 0);
    unwind_source_init(&source, object);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(object->elf);

    vector_for_each(&object->segments, segment) {
        if (segment->is_executable)
            check_segment(&source, cfi, segment, &counts);
    }
    assert_true(counts.rows / 2 >= least_rows);
    assert_true(counts.general * 200 < counts.rows);

    dwarf_cfi_end(cfi);
    unwind_source_deinit(&source);
    object_close(object);
}

TEST(rules_agree_with_libdw_at_every_row_of_libc)
{
    check_library("libc.so.6", 20000);
}

TEST(rules_agree_with_libdw_at_every_row_of_the_loader)
{
    check_library("ld-linux-x86-64.so.2", 1000);
}

TEST(rules_agree_with_libdw_at_every_row_of_libstdcxx)
{
    check_library("libstdc++.so.6", 20000);
}

TEST(rules_agree_with_libdw_at_every_row_of_libcrypto)
{
    check_library("libcrypto.so.3", 50000);
}

TEST(damaged_cfi_still_gives_well_formed_chunks)
{
    AUTO_BUFFER struct buffer original = {0};
    AUTO_CLOSE int library = open_library("ld-linux-x86-64.so.2");
    struct object *object;
    uint64_t seed = 1;

    assert_int_equal(file_read_all(library, SIZE_MAX, &original), 0);
    assert_int_equal(object_open(library, &object), 0);
    size_t begin =
        (size_t)(object_bytes_at(object, object->eh_frame_header).next - object->image.next);
    size_t size = object_bytes_at(object, object->eh_frame_header).left;
    object_close(object);

    for (int round = 0; round < 150; round++) {
        AUTO_FREE char *bytes = memory_copy(original.items, original.count);
        for (int i = 0; i < 200; i++)
            bytes[begin + random_below(&seed, (uint32_t)size)] = (char)random_below(&seed, 256);

        AUTO_CLOSE int damaged = file_create_sealed("damaged", bytes, original.count);
        struct unwind_source source;
        assert_int_equal(object_open(damaged, &object), 0);
        unwind_source_init(&source, object);

        for (uint32_t offset = 0; offset < CHUNK_SIZE; offset += 97)
            assert_in_range(rule_at(&source, round % 2 * CHUNK_SIZE + offset)->kind, RULE_NONE,
                            RULE_CORRUPT);
        unwind_source_deinit(&source);
        object_close(object);
    }
}

RUN_TESTS(CASE(rules_agree_with_libdw_at_every_row_of_libc),
          CASE(rules_agree_with_libdw_at_every_row_of_the_loader),
          CASE(rules_agree_with_libdw_at_every_row_of_libstdcxx),
          CASE(rules_agree_with_libdw_at_every_row_of_libcrypto),
          CASE(damaged_cfi_still_gives_well_formed_chunks))

#include "daemon/collector/process/walk_tables.h"
#include "lib/base/clock.h"
#include "tests/unit/support/fake_map.h"
#include "tests/unit/support/test.h"

#define PID 7
#define PAGE 4096UL
#define BASE 0x10000000UL

struct bench {
    struct walk_tables tables;
    struct walk_view view;
    struct address_space *space;
};

#define AUTO_BENCH CLEANUP(close_bench) struct bench

static struct bench open_bench(void)
{
    return (struct bench){{fake_map_create(4, sizeof(struct walk_table), 1)},
                          .space = address_space_create()};
}

static void close_bench(struct bench *bench)
{
    walk_view_deinit(&bench->view);
    address_space_release(bench->space);
    fake_maps_reset();
}

/* A page of the file with this handle, or with 0, of anonymous code. */
static const struct mapping *map_page(struct bench *bench, uint64_t address, uint32_t handle,
                                      uint64_t time)
{
    struct mapping mapping = {address, address + PAGE, address, time,
                              .file = handle ? mapped_file_create("/lib/a.so", 1, handle) : NULL};

    if (mapping.file)
        mapping.file->handle = handle;
    address_space_map(&bench->space, &mapping);
    walk_view_evict(&bench->view, &bench->tables, &mapping);
    mapped_file_release(mapping.file);
    return address_space_find(bench->space, address, time);
}

static void meet(struct bench *bench, const struct mapping *mapping)
{
    struct walk_mapping added = {mapping->begin, mapping->end, mapping->bias,
                                 mapping->file ? mapping->file->handle : 999, !mapping->file};

    walk_view_add(&bench->view, &bench->tables, added, mapping);
}

static const struct walk_table *publish(struct bench *bench)
{
    assert_int_equal(walk_tables_publish(&bench->tables, PID, (struct process_stamp){1},
                                         &bench->view, bench->space, (struct loop_hints){0}),
                     0);
    return fake_map_get(bench->tables.map, PID);
}

TEST(bpf_gets_only_the_mappings_that_were_met_in_order_of_address)
{
    AUTO_BENCH bench = open_bench();

    meet(&bench, map_page(&bench, BASE + 8 * PAGE, 3, 1));
    map_page(&bench, BASE + 4 * PAGE, 4, 2);
    meet(&bench, map_page(&bench, BASE, 5, 3));

    const struct walk_table *table = publish(&bench);
    assert_int_equal(table->count, 2);
    assert_int_equal(table->mappings[0].file, 5);
    assert_int_equal(table->mappings[1].file, 3);
}

TEST(meeting_a_mapping_again_publishes_nothing)
{
    AUTO_BENCH bench = open_bench();
    const struct mapping *mapping = map_page(&bench, BASE, 3, 1);

    meet(&bench, mapping);
    uint64_t generation = publish(&bench)->generation;
    meet(&bench, mapping);
    assert_int_equal(publish(&bench)->generation, generation);
}

TEST(a_full_table_drops_the_mapping_that_was_met_first)
{
    AUTO_BENCH bench = open_bench();

    for (uint32_t i = 0; i <= WALK_MAPPING_LIMIT; i++) {
        meet(&bench, map_page(&bench, BASE - 2 * PAGE * i, 100 + i, 1 + i));
        publish(&bench);
    }

    const struct walk_table *table = publish(&bench);
    assert_int_equal(table->count, WALK_MAPPING_LIMIT);
    assert_int_equal(table->mappings[WALK_MAPPING_LIMIT - 1].file, 101);
}

TEST(a_table_is_wrong_only_where_and_since_other_code_was_mapped)
{
    AUTO_BENCH bench = open_bench();

    meet(&bench, map_page(&bench, BASE, 3, 1));
    uint64_t old = publish(&bench)->generation;
    const struct mapping *other = map_page(&bench, BASE, 4, 100);
    uint64_t renewed = publish(&bench)->generation;

    assert_false(walk_view_was_right(
        &bench.view, &(struct sample_record){.time = 150, .generation = old}, BASE, other));
    assert_true(walk_view_was_right(
        &bench.view, &(struct sample_record){.time = 50, .generation = old}, BASE, other));
    assert_true(walk_view_was_right(
        &bench.view, &(struct sample_record){.time = 150, .generation = old}, BASE + PAGE, other));
    assert_true(walk_view_was_right(
        &bench.view, &(struct sample_record){.time = 150, .generation = renewed}, BASE, other));
}

TEST(a_file_that_is_mapped_again_in_its_place_leaves_the_table_right)
{
    AUTO_BENCH bench = open_bench();

    meet(&bench, map_page(&bench, BASE, 3, 1));
    struct sample_record sample = {.time = 150, .generation = publish(&bench)->generation};
    assert_true(walk_view_was_right(&bench.view, &sample, BASE, map_page(&bench, BASE, 3, 100)));
}

TEST(a_flood_of_replacements_never_makes_a_wrong_table_seem_right)
{
    AUTO_BENCH bench = open_bench();

    meet(&bench, map_page(&bench, BASE, 3, 1));
    struct sample_record sample = {.time = 150, .generation = publish(&bench)->generation};
    map_page(&bench, BASE, 4, 100);
    for (uint32_t i = 0; i < 1000; i++) {
        meet(&bench, map_page(&bench, BASE + 8 * PAGE, 5 + i, 200 + i));
        publish(&bench);
    }

    assert_false(walk_view_was_right(&bench.view, &sample, BASE,
                                     address_space_find(bench.space, BASE, 150)));
    assert_true(bench.view.evicted.count < 1000);
}

TEST(an_outline_covers_all_code_however_scattered)
{
    AUTO_BENCH bench = open_bench();
    uint64_t seed = 1;

    for (uint32_t i = 0; i < 200; i++)
        meet(&bench, map_page(&bench, BASE + ((uint64_t)random_below(&seed, 1 << 20) << 24),
                              i % 2 ? 0 : 3 + i, 1 + i));

    const struct code_outline *outline = &publish(&bench)->outline;
    assert_in_range(outline->count, 1, OUTLINE_RANGE_LIMIT);
    vector_for_each(&bench.space->current, mapping) {
        size_t covering = 0;

        for (size_t i = 0; i < outline->count; i++)
            covering += outline->ranges[i].begin <= mapping->begin &&
                        mapping->end <= outline->ranges[i].end;
        assert_int_equal(covering, 1);
    }
}

TEST(a_full_map_is_reported_and_leaves_no_stale_view)
{
    AUTO_BENCH bench = open_bench();

    kernel_map_set(&bench.tables.map, &(uint32_t){PID + 1}, &(struct walk_table){0});
    meet(&bench, map_page(&bench, BASE, 3, 1));

    assert_int_equal(walk_tables_publish(&bench.tables, PID, (struct process_stamp){1}, &bench.view,
                                         bench.space, (struct loop_hints){0}),
                     -ENOSPC);
    assert_int_equal(bench.view.mappings.count, 0);
}

RUN_TESTS(CASE(bpf_gets_only_the_mappings_that_were_met_in_order_of_address),
          CASE(meeting_a_mapping_again_publishes_nothing),
          CASE(a_full_table_drops_the_mapping_that_was_met_first),
          CASE(a_table_is_wrong_only_where_and_since_other_code_was_mapped),
          CASE(a_file_that_is_mapped_again_in_its_place_leaves_the_table_right),
          CASE(a_flood_of_replacements_never_makes_a_wrong_table_seem_right),
          CASE(an_outline_covers_all_code_however_scattered),
          CASE(a_full_map_is_reported_and_leaves_no_stale_view))

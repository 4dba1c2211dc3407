#include "lib/heap/thinning.h"

#include "lib/base/hash/mix.h"
#include "tests/unit/support/test.h"

#define SITE_COUNT 20000
#define LIMIT 1000
#define MIB (1ULL << 20)

/* Sites of 1 MiB and of 3 MiB in turn, in blocks of 1 KiB, and one of 10 GiB. */
static struct heap_shares create_shares(uint64_t seed)
{
    struct heap_shares shares = {0};

    for (uint32_t i = 0; i < SITE_COUNT; i++) {
        uint64_t bytes = i == 0 ? 10240 * MIB : i % 2 ? 3 * MIB : MIB;

        vector_push(&shares, (struct heap_share){{bytes / 1024 * HEAP_BLOCK_UNIT, bytes},
                                                 hash_mix(hash_mix(seed, 0), i) * HASH_MULTIPLIER,
                                                 .origin.path = i});
    }
    return shares;
}

TEST(a_short_list_stays_as_it_is)
{
    AUTO_VECTOR struct heap_shares shares = create_shares(1);

    heap_shares_thin(&shares, SITE_COUNT);
    assert_int_equal(shares.count, SITE_COUNT);
    assert_int_equal(shares.items[2].amount.bytes, MIB);
}

TEST(each_kind_of_site_keeps_its_expected_total)
{
    const uint64_t rounds = 50;
    uint64_t sums[2] = {0};

    for (uint64_t seed = 1; seed <= rounds; seed++) {
        AUTO_VECTOR struct heap_shares shares = create_shares(seed);

        /* Half of them in two steps. */
        heap_shares_thin(&shares, seed % 2 ? SITE_COUNT : 4 * LIMIT);
        heap_shares_thin(&shares, LIMIT);
        assert_in_range(shares.count, LIMIT / 3, LIMIT);
        assert_int_equal(shares.items[0].amount.bytes, 10240 * MIB);
        for (size_t i = 1; i < shares.count; i++) {
            struct heap_amount amount = shares.items[i].amount;

            assert_int_equal(amount.blocks / HEAP_BLOCK_UNIT * 1024, amount.bytes);
            sums[shares.items[i].origin.path % 2] += amount.bytes;
        }
    }

    /* Over four standard errors. */
    assert_in_range(sums[0] / rounds / MIB, 9500, 10500);
    assert_in_range(sums[1] / rounds / MIB, 29100, 30900);
}

TEST(two_readings_differ_only_where_the_sites_do)
{
    AUTO_VECTOR struct heap_shares before = create_shares(1);
    AUTO_VECTOR struct heap_shares after = create_shares(1);

    after.items[0].amount.bytes += 100 * MIB;
    heap_shares_thin(&before, LIMIT);
    heap_shares_thin(&after, LIMIT);

    assert_int_equal(before.count, after.count);
    assert_memory_equal(before.items + 1, after.items + 1,
                        (before.count - 1) * sizeof(*before.items));
}

RUN_TESTS(CASE(a_short_list_stays_as_it_is), CASE(each_kind_of_site_keeps_its_expected_total),
          CASE(two_readings_differ_only_where_the_sites_do))

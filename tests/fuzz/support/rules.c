#include "tests/fuzz/support/rules.h"

#include "tests/fuzz/support/harness.h"

void fuzz_check_rule(const struct unwind_rule *rule)
{
    REQUIRE(rule->kind <= RULE_CORRUPT && rule->base < ARCH_REGISTER_COUNT);
    REQUIRE(rule->saved_from_register < 1U << ARCH_SAVED_COUNT);
    if (rule->flags & RULE_RETURN_IN_REGISTER)
        REQUIRE(rule->return_at >= 0 && rule->return_at < ARCH_REGISTER_COUNT);
}

void fuzz_check_chunk(const uint32_t *words, size_t word_count, uint32_t row_count)
{
    REQUIRE(row_count > 0 && row_count < word_count && word_count <= CHUNK_WORD_LIMIT);
    REQUIRE((word_count - row_count) % RULE_WORDS == 0);

    size_t rule_count = (word_count - row_count) / RULE_WORDS;
    for (size_t i = 0; i < row_count; i++) {
        REQUIRE(i == 0 ? words[i] >> 16 == 0 : words[i] >> 16 > words[i - 1] >> 16);
        REQUIRE((words[i] & 0xffff) < rule_count);
    }
    for (size_t i = 0; i < rule_count; i++)
        fuzz_check_rule((const struct unwind_rule *)&words[row_count + i * RULE_WORDS]);
}

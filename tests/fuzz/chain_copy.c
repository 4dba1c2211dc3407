/* What a walker has copied for a function of Ruby's or of PHP's. */
#include "lib/runtime/chain/walk.h"
#include "lib/runtime/lines.h"
#include "lib/runtime/reader.h"
#include "tests/fuzz/support/harness.h"

static void check(uint32_t runtime, struct cursor input)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};

    runtime_decode(runtime, input, &function);
    REQUIRE(strlen(buffer_text(&function.name)) == function.name.count);
    REQUIRE(strlen(buffer_text(&function.file)) == function.file.count);
    REQUIRE(function.lines.count <= input.left / 12 + 2);
    for (size_t i = 1; i < function.lines.count; i++)
        REQUIRE(function.lines.items[i - 1].position <= function.lines.items[i].position);
    REQUIRE(runtime_find_row(function.lines.items, function.lines.count, RUNTIME_POSITION_UNKNOWN)
                .line == 0);
}

void fuzz_one(struct cursor input)
{
    check(RUNTIME_RUBY, input);
    check(RUNTIME_PHP, input);
}

void fuzz_make_seeds(void)
{
    struct {
        struct chain_header header;
        char texts[24];
        uint32_t lines[6];
        uint64_t index[16];
    } seed = {{{3, 0, 1}, {9, 4, 5, 6, 24, 128}},
              "block in Carttotalcart.r",
              {4, 0, 0, 5},
              {0x8101, [6] = 1, [8] = 4}};

    fuzz_seed(&seed, sizeof(seed));
}

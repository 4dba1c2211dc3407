/* An ELF file that claims to hold V8. */
#include "lib/runtime/reader.h"
#include "lib/runtime/v8/builtins.h"
#include "tests/fuzz/support/harness.h"

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = fuzz_file(input);
    struct unwind_source source = {0};
    struct runtime_facts found = {0};
    struct v8_facts facts;

    if (object_open(file, &source.object))
        return;

    v8_reader.recognise(&source, &found);
    memcpy(&facts, found.detail, sizeof(facts));
    REQUIRE(memchr(found.version, '\0', sizeof(found.version)));
    if (found.is_walkable) {
        REQUIRE(found.code_offset < input.left && found.built_in_size > 0);
        REQUIRE(facts.layout.builtins.count <= V8_BUILTIN_LIMIT);
    }
    object_close(source.object);
}

void fuzz_make_seeds(void)
{
    fuzz_seed_specimen("v8");
}

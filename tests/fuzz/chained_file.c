/* An ELF file that claims to hold Ruby or PHP. */
#include "lib/runtime/reader.h"
#include "tests/fuzz/support/harness.h"

static void check(const struct runtime_reader *reader, const struct unwind_source *source)
{
    struct runtime_facts facts = {0};

    reader->recognise(source, &facts);
    REQUIRE(memchr(facts.version, '\0', sizeof(facts.version)));
    REQUIRE(!facts.is_walkable || facts.code_offset == facts.hints.loop.begin);
    REQUIRE(facts.hints.jit_tries <= JIT_TRY_LIMIT);
}

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = fuzz_file(input);
    struct unwind_source source;
    struct object *object;

    if (object_open(file, &object))
        return;

    unwind_source_init(&source, object);
    check(&ruby_reader, &source);
    check(&php_reader, &source);
    unwind_source_deinit(&source);
    object_close(object);
}

void fuzz_make_seeds(void)
{
    fuzz_seed_specimen("chained");
}

/* An ELF file: its segments, symbols, links and interpreter, and the chunks compiled from it. */
#include "lib/object/debug_links.h"
#include "lib/object/names.h"
#include "lib/runtime/python/facts.h"
#include "lib/runtime/reader.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/rules.h"

#define SYMBOL_CHECK_LIMIT 16

static void check_names(const struct unwind_source *source)
{
    AUTO_VECTOR struct symbol_list symbols = {0};
    struct object_names names;

    object_names_init(&names, source->object, &source->go, NULL, NULL);
    symbol_list_add(&symbols, names.embedded ? names.embedded : source->object);
    for (size_t i = 0; i < symbols.count && i < SYMBOL_CHECK_LIMIT; i++) {
        uint64_t address = symbols.items[i].address + i % 2;
        struct symbol found = symbol_index_find(&names.symbols, address);
        AUTO_VECTOR struct source_frames frames = {0};

        REQUIRE(found.address <= address);
        REQUIRE(found.size == 0 || address - found.address < found.size);

        object_names_describe(&names, address, symbols_find_start(source->object, address), false,
                              &frames);
        vector_for_each(&frames, frame)
            REQUIRE(frame->name);
    }
    object_names_deinit(&names);
}

static void check_links(const struct object *object)
{
    struct debug_links links;

    debug_links_read(object, &links);
    REQUIRE(links.name && links.shared_path);
    REQUIRE(strlen(links.shared_build_id) % 2 == 0 && strlen(object->build_id) % 2 == 0);
}

static void check_interpreter(const struct unwind_source *source)
{
    struct runtime_facts found = runtime_recognise(source);
    struct python_facts facts = *python_facts_of(&found);

    REQUIRE(memchr(found.version, '\0', sizeof(found.version)));
    if (found.is_walkable)
        REQUIRE(facts.layout.frame_span <= PYTHON_OBJECT_SPAN &&
                facts.layout.code_span <= PYTHON_OBJECT_SPAN);
}

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = fuzz_file(input);
    struct object *object;
    struct unwind_source source;

    if (object_open(file, &object))
        return;

    vector_for_each(&object->segments, segment)
        REQUIRE(segment->offset <= input.left && segment->size <= input.left - segment->offset);

    unwind_source_init(&source, object);
    const struct chunk *chunk = &unwind_source_chunk(&source, 0)->chunk;
    fuzz_check_chunk(chunk->words.items, chunk->words.count, chunk->row_count);
    check_names(&source);
    check_links(object);
    check_interpreter(&source);
    unwind_source_deinit(&source);
    object_close(object);
}

void fuzz_make_seeds(void)
{
    fuzz_seed_specimen("eh-frame");
    fuzz_seed_specimen("debug-frame");
    fuzz_seed_specimen("python");
    fuzz_seed_specimen("hotspot");
    fuzz_seed_specimen("embedded");
    fuzz_seed_specimen("go-1.20");
}

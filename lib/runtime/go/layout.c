#include "lib/runtime/go/layout.h"

#include "lib/runtime/references.h"

#define OLDEST_MINOR_VERSION 18
/* In .go.buildinfo, a length and the version follow the header. */
#define BUILD_HEADER_SIZE 32
#define VERSION_SIZE 64
/* runtime.allgadd is a short function. */
#define ADDER_SIZE_LIMIT 4096

/* The N of "go1.N", or 0. */
static unsigned long find_minor_version(const struct object *object)
{
    struct cursor bytes =
        cursor_at(object_section_bytes(object, ".go.buildinfo", NULL), BUILD_HEADER_SIZE);
    uint64_t length = cursor_uleb(&bytes);
    char version[VERSION_SIZE] = "";

    cursor_read(&bytes, version, MINIMUM(length, sizeof(version) - 1));

    const char *found = strstr(version, "go1.");
    return found ? strtoul(found + strlen("go1."), NULL, 10) : 0;
}

static struct code_range find_function(const struct go_table *table, const char *name)
{
    struct go_function function;

    for (size_t i = 0; i < table->function_count; i++) {
        if (go_table_get(table, i, &function) && strcmp(function.name, name) == 0)
            return (struct code_range){function.begin, function.end};
    }
    return (struct code_range){0};
}

static bool uses_word(const struct references *references, uint64_t address)
{
    vector_for_each(references, reference) {
        if (reference->kind == REFERENCE_DATA && reference->size == ARCH_WORD &&
            reference->target == address)
            return true;
    }
    return false;
}

/* The function that appends to the slice uses all three of its words, and no other such three. */
static uint64_t find_goroutines(const struct unwind_source *source)
{
    struct code_range adder = find_function(&source->go, "runtime.allgadd");
    AUTO_VECTOR struct references references = {0};

    if (adder.end - adder.begin <= ADDER_SIZE_LIMIT)
        references_list(source->object, adder, &references);
    vector_for_each(&references, reference) {
        uint64_t address = reference->target;

        if (uses_word(&references, address) && uses_word(&references, address + ARCH_WORD) &&
            uses_word(&references, address + 2UL * ARCH_WORD))
            return address;
    }
    return 0;
}

bool go_layout_find(const struct unwind_source *source, struct go_layout *layout)
{
    unsigned long minor = find_minor_version(source->object);
    if (minor < OLDEST_MINOR_VERSION)
        return false;

    /* Go 1.23 added syscallbp before stktopsp, and 1.25 took `ret` out of the saved registers. */
    *layout = (struct go_layout){find_goroutines(source), minor == 23 || minor == 24 ? 136 : 128};
    return layout->goroutines != 0;
}

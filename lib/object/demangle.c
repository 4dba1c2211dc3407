#include "lib/object/demangle.h"

/* Debian has it in a folder of its own, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include <setjmp.h>

#include "lib/base/hash/string_table.h"
#include "lib/base/text.h"

/* Enough for any name that fits in STRING_LIMIT. */
#define D_ALLOCATION_LIMIT (32UL * STRING_LIMIT)

/* The D name that is being demangled, and what that has allocated so far. */
static _Thread_local struct {
    struct buffer *name;
    size_t allocated;
} d_work;

struct sink {
    struct buffer *output;
    size_t limit;
    jmp_buf when_full;
};

static void append(const char *text, size_t length, void *context)
{
    struct sink *sink = context;

    buffer_append(sink->output, text, MINIMUM(length, sink->limit - sink->output->count));
    if (sink->output->count == sink->limit)
        longjmp(sink->when_full, 1);
}

bool demangle_is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R") ||
           text_starts_with(name, "_D");
}

/*
 * Each back reference can double a name, so 200 bytes may stand for gigabytes. libiberty cannot be
 * told to stop, but these two demanglers work on the stack, so the callback can jump out of them.
 */
static bool demangle_in_pieces(const char *name, struct buffer *output)
{
    size_t start = output->count;
    struct sink sink = {output, start + STRING_LIMIT};

    if (setjmp(sink.when_full))
        return true;

    /* Rust first, since its older names are valid C++ too. */
    if (rust_demangle_callback(name, 0, append, &sink))
        return true;

    /* libiberty refuses names past 1,024 bytes for fear of deep recursion, and templates have many.
     */
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    output->count = start;
    if (text_starts_with(name, "_Z") && cplus_demangle_v3_callback(name, options, append, &sink))
        return true;

    output->count = start;
    return false;
}

/*
 * These two replace libiberty's. Its D demangler has no callback, and a jump would leak. So when it
 * has allocated too much, its input is blanked, and it fails and cleans up by itself.
 */
void *xrealloc(void *memory, size_t size)
{
    d_work.allocated += size;
    if (d_work.name && d_work.allocated > D_ALLOCATION_LIMIT)
        memset(d_work.name->items, 0, d_work.name->count);
    return memory_resize(memory, MAXIMUM(size, 1UL), 1);
}

void *xmalloc(size_t size)
{
    return xrealloc(NULL, size);
}

static char *demangle_d(const char *name)
{
    if (!text_starts_with(name, "_D"))
        return NULL;

    AUTO_BUFFER struct buffer copy = {0};
    buffer_append_string(&copy, name);
    d_work.name = &copy;
    d_work.allocated = 0;

    AUTO_FREE char *readable = dlang_demangle(copy.items, DMGL_DLANG);
    d_work.name = NULL;
    return d_work.allocated <= D_ALLOCATION_LIMIT ? TAKE(readable) : NULL;
}

bool demangle(const char *name, struct buffer *output)
{
    /* A symbol table may add the version: memcpy@@GLIBC_2.14. */
    AUTO_BUFFER struct buffer plain = {0};
    buffer_append(&plain, name, MINIMUM(strcspn(name, "@"), (size_t)STRING_LIMIT));
    name = buffer_text(&plain);

    if (demangle_in_pieces(name, output))
        return true;

    AUTO_FREE char *readable = demangle_d(name);
    buffer_append(output, readable ?: name, strnlen(readable ?: name, STRING_LIMIT));
    return readable != NULL;
}

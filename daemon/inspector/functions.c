#include "daemon/inspector/functions.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/object/demangle.h"

#define LISTED_LIMIT 6
#define LISTED_NAME_LIMIT 120

struct lookup {
    struct search *search;
    const char *wanted;
    /* With no spaces. */
    char *packed;
    /* Its last word, which a mangled name has as it is. Testing for that saves demangling all. */
    char *word;

    struct extents *found;
    bool has_indirect;
    char *first_match;
    bool is_ambiguous;
    /* The distinct names of what was found, and of what is merely like it. */
    struct buffer matches;
    struct buffer similar;
    size_t match_count;
    size_t similar_count;
};

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Leaves out spaces, and tags such as [abi:cxx11], which nobody types. */
static char *pack(const char *name)
{
    struct buffer packed = {0};

    for (; *name; name++) {
        if (text_starts_with(name, "[abi:") && strchr(name, ']'))
            name = strchr(name, ']');
        else if (*name != ' ')
            vector_push(&packed, *name);
    }
    return buffer_text(&packed);
}

static char *last_word(const char *name)
{
    size_t end = strcspn(name, "(<[");
    size_t begin = end;

    while (begin > 0 && is_word_letter(name[begin - 1]))
        begin--;
    return memory_format("%.*s", strstr(name, "operator") ? 0 : (int)(end - begin), name + begin);
}

/* Leaves `ns::f<int>` of `void ns::f<int>(char) const`. */
static char *strip_types(const char *readable)
{
    const char *end = strrchr(readable, ')');
    const char *begin = readable;
    int depth = 0;

    for (; end && end > readable; end--) {
        depth += (*end == ')') - (*end == '(');
        if (depth == 0)
            break;
    }
    if (!end)
        end = readable + strlen(readable);

    for (const char *next = readable; next < end && !text_starts_with(next, "operator"); next++) {
        depth += !!strchr("(<", *next) - !!strchr(")>", *next);
        if (depth == 0 && *next == ' ')
            begin = next + 1;
    }

    AUTO_FREE char *name = memory_format("%.*s", (int)(end - begin), begin);
    return pack(name);
}

static bool is_match(const struct lookup *lookup, const char *symbol, const char *readable)
{
    size_t length = strlen(lookup->wanted);

    if (strncmp(symbol, lookup->wanted, length) == 0 && strchr("@", symbol[length]))
        return true;
    if (strcmp(symbol, readable) == 0 || strstr(readable, "[clone "))
        return false;

    AUTO_FREE char *whole = pack(readable);
    AUTO_FREE char *bare = strip_types(readable);
    const char *signature = strstr(whole, bare);
    return strcmp(lookup->packed, whole) == 0 || strcmp(lookup->packed, bare) == 0 ||
           (signature && strcmp(lookup->packed, signature) == 0);
}

static bool has_word(const char *name, const char *word)
{
    for (const char *found = name; *word && (found = strstr(found, word)); found++) {
        if ((found == name || !is_word_letter(found[-1])) && !is_word_letter(found[strlen(word)]))
            return true;
    }
    return false;
}

/* Counts no further than one past the limit. */
static void list_name(struct buffer *list, size_t *count, const char *name)
{
    AUTO_FREE char *quoted = memory_format("'%.*s'", LISTED_NAME_LIMIT, name);

    if (*count > LISTED_LIMIT || strstr(buffer_text(list), quoted))
        return;
    buffer_format(list, "%s%s", *count ? ", " : "", *count < LISTED_LIMIT ? quoted : "...");
    ++*count;
}

static void add_function(struct lookup *lookup, struct extent extent)
{
    vector_for_each(lookup->found, known) {
        if (known->begin == extent.begin)
            return;
    }
    if (lookup->found->count <= PROBE_SITE_LIMIT)
        vector_push(lookup->found, extent);
}

static void consider_symbol(struct lookup *lookup, const struct symbol *symbol)
{
    AUTO_BUFFER struct buffer text = {0};
    struct extent extent = {symbol->address, symbol->address + symbol->size};

    demangle(symbol->name, &text);
    const char *readable = buffer_text(&text);
    if (!is_match(lookup, symbol->name, readable)) {
        AUTO_FREE char *bare = strip_types(readable);

        if (has_word(bare, lookup->word) && !strstr(symbol->name, ".cold"))
            list_name(&lookup->similar, &lookup->similar_count,
                      strstr(readable, "[clone ") ? symbol->name : readable);
        return;
    }

    /* A bare label may be on data, unless the unwind information begins a function there. */
    if (symbol->size == 0 && (!search_find_extent(lookup->search, symbol->address, &extent) ||
                              extent.begin != symbol->address)) {
        if (symbol->rank == SYMBOL_UNTYPED)
            return;
        extent = (struct extent){symbol->address};
    }

    /* Names that differ only past what is listed are still different. */
    if (lookup->first_match && strcmp(lookup->first_match, readable) != 0)
        lookup->is_ambiguous = true;
    if (!lookup->first_match)
        lookup->first_match = memory_copy_string(readable);

    lookup->has_indirect |= symbol->rank == SYMBOL_INDIRECT;
    list_name(&lookup->matches, &lookup->match_count, readable);
    add_function(lookup, extent);
}

/* Go makes wrappers that have the name of the function that they call. */
static bool is_go_wrapper(const struct go_table *table, const struct go_function *function)
{
    AUTO_VECTOR struct source_frames frames = {0};

    return go_table_describe(table, function->begin, &frames) &&
           frames.items[frames.count - 1].file &&
           strcmp(frames.items[frames.count - 1].file, "<autogenerated>") == 0;
}

static void seek_in_go(struct lookup *lookup)
{
    const struct go_table *table = &lookup->search->source.go;
    struct extent wrapper = {0};
    struct go_function function;

    for (size_t i = 0; i < table->function_count; i++) {
        if (!go_table_get(table, i, &function) || !function.frame_sizes)
            continue;

        struct extent extent = {function.begin, function.end};
        if (strcmp(function.name, lookup->wanted) != 0) {
            if (has_word(function.name, lookup->word))
                list_name(&lookup->similar, &lookup->similar_count, function.name);
        } else if (is_go_wrapper(table, &function)) {
            wrapper = extent;
        } else {
            add_function(lookup, extent);
        }
    }

    if (lookup->found->count == 0 && wrapper.begin)
        add_function(lookup, wrapper);
    lookup->search->location.is_go = lookup->found->count > 0;
}

static bool judge(struct lookup *lookup)
{
    struct search *search = lookup->search;

    if (lookup->found->count == 0)
        return search_fail(search, LOCATION_ABSENT, "%s", buffer_text(&lookup->similar));
    if (lookup->has_indirect)
        return search_fail(
            search, LOCATION_REFUSED,
            "it is an IFUNC, which only picks an implementation as the program starts; probe the "
            "implementation instead, whose name a profile of the program shows");
    if (lookup->is_ambiguous && lookup->found->count > 1)
        return search_fail(search, LOCATION_AMBIGUOUS, "%s", buffer_text(&lookup->matches));

    if (lookup->found->count > 1)
        buffer_format(&search->remark, "%zu functions have this name, and all are probed",
                      lookup->found->count);
    return true;
}

bool functions_find(struct search *search, const char *name, struct extents *found)
{
    AUTO_FREE char *packed = pack(name);
    AUTO_FREE char *word = last_word(name);
    struct lookup lookup = {search, name, packed, word, found};

    seek_in_go(&lookup);
    vector_for_each(&search->symbols, symbol) {
        if (!search->location.is_go && *symbol->name && strstr(symbol->name, word))
            consider_symbol(&lookup, symbol);
    }

    bool is_found = judge(&lookup);
    free(lookup.first_match);
    vector_deinit(&lookup.matches);
    vector_deinit(&lookup.similar);
    return is_found;
}

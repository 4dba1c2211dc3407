#include "lib/probe/scanner.h"

#include <ctype.h>

#include "lib/base/text.h"

#define SPACES " \t\r\n"

size_t scanner_skip(struct probe_scanner *scanner)
{
    return scanner->at += strspn(scanner->text + scanner->at, SPACES);
}

bool scanner_accept(struct probe_scanner *scanner, const char *symbol)
{
    bool is_next = text_starts_with(scanner->text + scanner_skip(scanner), symbol);

    scanner->at += is_next ? strlen(symbol) : 0;
    return is_next;
}

bool scanner_word(struct probe_scanner *scanner, char word[PROBE_NAME_SIZE])
{
    const char *start = scanner->text + scanner_skip(scanner);
    size_t limit = PROBE_NAME_SIZE - sizeof(PROBE_END_PREFIX);
    size_t length = 0;

    while (isalnum((unsigned char)start[length]) || start[length] == '_')
        length++;
    if (length > limit)
        return scanner_fail(scanner, scanner->at, "a name is at most %zu bytes", limit);

    memcpy(word, start, length);
    word[length] = '\0';
    scanner->at += length;
    return true;
}

static bool is_quote(char letter)
{
    return letter == '\'' || letter == '"';
}

static char *take_text(struct probe_scanner *scanner, size_t length, const char *what)
{
    const char *start = scanner->text + scanner->at;

    while (length > 0 && strchr(SPACES, start[length - 1]))
        length--;
    if (length == 0) {
        scanner_fail(scanner, scanner->at, "expected %s", what);
        return NULL;
    }

    scanner->at += length;
    return memory_format("%.*s", (int)length, start);
}

char *scanner_value(struct probe_scanner *scanner, const char *stops, const char *what)
{
    const char *start = scanner->text + scanner_skip(scanner);
    if (!is_quote(*start))
        return take_text(scanner, strcspn(start, stops), what);

    const char *end = strchr(start + 1, *start);
    if (!end) {
        scanner_fail(scanner, scanner->at, "this quote is never closed");
        return NULL;
    }

    scanner->at++;
    char *value = take_text(scanner, (size_t)(end - start - 1), what);
    scanner->at = (size_t)(end + 1 - scanner->text);
    return value;
}

/* Tells f(arg:0) from f(int) and from Go's main.(*Server).handle. */
static bool opens_options(const char *text)
{
    static const char *const options[] = {"arg:", "path:", "pid:", "stack,", "stack)"};

    text += 1 + strspn(text + 1, SPACES);
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        if (text_starts_with(text, options[i]) && !text_starts_with(text + strlen(options[i]), ":"))
            return true;
    }
    return false;
}

char *scanner_function(struct probe_scanner *scanner)
{
    const char *what = "the name of a function";
    const char *start = scanner->text + scanner_skip(scanner);
    size_t length = 0;
    int depth = 0;

    if (is_quote(*start))
        return scanner_value(scanner, "", what);

    for (; start[length]; length++) {
        const char *next = start + length;

        if ((*next == '(' && opens_options(next)) || text_starts_with(next, "~~") ||
            (depth <= 0 && strchr(SPACES "|", *next)))
            break;
        depth += !!strchr("(<[", *next) - !!strchr(")>]", *next);
    }
    return take_text(scanner, length, what);
}

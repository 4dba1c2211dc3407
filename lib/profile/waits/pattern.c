#include "lib/profile/waits/pattern.h"

#include <string.h>

static bool matches_one(const char *word, size_t size, const char *text, size_t length)
{
    bool is_open_before = size > 0 && word[0] == '*';

    word += is_open_before;
    size -= is_open_before;

    bool is_open_after = size > 0 && word[size - 1] == '*';
    size -= is_open_after;
    if (size > length || (size < length && !is_open_before && !is_open_after))
        return false;

    if (is_open_before && is_open_after)
        return memmem(text, length, word, size);
    return memcmp(is_open_before ? text + length - size : text, word, size) == 0;
}

static bool matches_any(const char *pattern, const char *text, size_t length)
{
    for (const char *end;; pattern = end + 1) {
        end = strchrnul(pattern, '|');
        if (matches_one(pattern, (size_t)(end - pattern), text, length))
            return true;
        if (!*end)
            return false;
    }
}

bool pattern_matches(const char *pattern, const char *text)
{
    return matches_any(pattern, text, strlen(text));
}

bool pattern_matches_function(const char *pattern, const char *name)
{
    size_t length = strlen(name);
    size_t digits = length;

    while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
        digits--;

    bool has_line = digits > 0 && digits < length && name[digits - 1] == ':';
    const char *space = has_line ? strrchr(name, ' ') : NULL;
    return matches_any(pattern, name, space ? (size_t)(space - name) : length);
}

#include "lib/probe/names.h"

#include "lib/probe/mistake.h"

/* Returns the count if it is not there. */
static size_t find_name(const struct probe_names *names, const char *name, size_t length)
{
    size_t index = 0;

    while (index < names->count && (strlen(names->items[index]) != length ||
                                    memcmp(names->items[index], name, length) != 0))
        index++;
    return index;
}

const char *probe_names_add(struct probe_names *names, const char *name)
{
    if (names->count == ARRAY_SIZE(names->items))
        return NULL;

    char *added = names->items[names->count];
    bool is_in_beginning = find_name(names, name, strlen(name)) < names->first_of_end;

    snprintf(added, PROBE_NAME_SIZE, "%s%s", is_in_beginning ? PROBE_END_PREFIX : "", name);
    if (find_name(names, added, strlen(added)) < names->count)
        return NULL;

    names->count++;
    return added;
}

static bool report_unknown(const struct probe_names *names, size_t at, const char *name,
                           size_t length, struct probe_mistake *mistake)
{
    AUTO_BUFFER struct buffer known = {0};

    for (size_t i = 0; i < names->count; i++)
        buffer_format(&known, "%s%s", i ? ", " : "use one of ", names->items[i]);
    return probe_mistake_set(mistake, at, "no argument is called '%.*s'; %s", (int)length, name,
                             names->count ? buffer_text(&known) : "capture it with arg:");
}

bool probe_names_check_template(const struct probe_names *names,
                                const struct probe_definition *definition,
                                struct probe_mistake *mistake)
{
    const char *template = definition->name;

    for (const char *brace = template; (brace = strpbrk(brace, "{}")); brace += 2) {
        size_t at = definition->name_at + (size_t)(brace - template);
        size_t length = strcspn(brace + 1, "{}");

        if (brace[0] == brace[1])
            continue;
        if (brace[0] == '}' || length == 0 || brace[1 + length] != '}')
            return probe_mistake_set(mistake, at,
                                     "expected {NAME}; for a brace itself, write it twice");
        if (!names->is_open && find_name(names, brace + 1, length) == names->count)
            return report_unknown(names, at + 1, brace + 1, length, mistake);
        brace += length;
    }
    return true;
}

void probe_template_escape(struct buffer *template, const char *text)
{
    for (; *text; text++) {
        if (*text == '{' || *text == '}')
            vector_push(template, *text);
        vector_push(template, *text);
    }
}

#include "lib/event/pmu.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/input/units.h"
#include "lib/base/text.h"

#define DESCRIPTION_LIMIT 4096
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* The first line of one of a PMU's files, which stays in `text`, or NULL. */
static char *read_line(struct buffer *text, const char *pmu, const char *folder, const char *name)
{
    if (!isalnum((unsigned char)*name) ||
        file_read(text, DESCRIPTION_LIMIT, "%s/%s/%s", pmu, folder, name))
        return NULL;

    char *rest = buffer_text(text);
    return strsep(&rest, "\n");
}

static uint64_t *find_config(const char *name, struct event *event)
{
    static const char *const names[] = {"config", "config1", "config2"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return &event->config[i];
    }
    return NULL;
}

/* A format such as "config:0-7,32-35" says where the value's bits go, lowest first. */
static int place_value(char *format, uint64_t value, struct event *event)
{
    AUTO_VECTOR struct number_list bits = {0};
    uint64_t *config = find_config(strsep(&format, ":"), event);
    if (!config || !format || units_parse_list(format, 0, 63, &bits))
        return -EINVAL;

    vector_for_each(&bits, bit) {
        *config = (*config & ~(1ULL << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    return value ? -EINVAL : 0;
}

static int set_name(const char *name, struct event *event)
{
    size_t length = strspn(name, NAME_LETTERS);

    if (!isalpha((unsigned char)*name) || name[length] || length >= sizeof(event->name))
        return -EINVAL;
    memcpy(event->name, name, length + 1);
    return 0;
}

static int apply_field(const char *pmu, char *field, struct event *event)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *name = strsep(&field, "=");
    char *end = NULL;

    if (field && strcmp(name, "name") == 0)
        return set_name(field, event);

    errno = 0;
    uint64_t value = field ? strtoull(field, &end, strncasecmp(field, "0x", 2) == 0 ? 16 : 10) : 1;
    if (field && (!isdigit((unsigned char)*field) || *end || errno))
        return -EINVAL;

    uint64_t *config = find_config(name, event);
    char *format = config ? NULL : read_line(&text, pmu, "format", name);
    if (config)
        *config = value;
    else if (!format)
        return -ENOENT;
    return format ? place_value(format, value, event) : 0;
}

/* A term is a field, or the name of an event, which stands for several. */
static int apply_term(const char *pmu, char *term, struct event *event)
{
    AUTO_BUFFER struct buffer text = {0};
    char *fields = read_line(&text, pmu, "events", term) ?: term;
    int error = 0;

    for (char *field; !error && (field = strsep(&fields, ","));)
        error = apply_field(pmu, field, event);
    return error;
}

int pmu_parse(const char *text, const char *devices, struct event *event)
{
    AUTO_FREE char *copy = memory_copy_string(text);
    char *rest = copy;
    const char *name = strsep(&rest, "/");
    char *terms = strsep(&rest, "/");
    if (!rest || *rest || !*terms || !isalnum((unsigned char)*name))
        return -EINVAL;

    AUTO_FREE char *pmu = memory_format("%s/%s", devices, name);
    AUTO_BUFFER struct buffer type_text = {0};
    AUTO_BUFFER struct buffer cpus_text = {0};
    const char *type_line = read_line(&type_text, pmu, ".", "type");
    uint64_t type;
    if (!type_line || units_parse_number(type_line, 0, UINT32_MAX, &type))
        return -ENOENT;

    /* One with this file counts for a whole socket, whichever task is running. */
    int error = read_line(&cpus_text, pmu, ".", "cpumask") ? -ENOTSUP : 0;
    event->type = (uint32_t)type;
    for (char *term; !error && (term = strsep(&terms, ","));)
        error = apply_term(pmu, term, event);
    return error;
}

bool pmu_exists(const char *devices, const char *name, size_t length)
{
    AUTO_FREE char *path = memory_format("%s/%.*s/type", devices, (int)length, name);

    return access(path, F_OK) == 0;
}

void pmu_list(const char *devices, struct buffer *names)
{
    AUTO_FREE char *pattern = memory_format("%s/*/events/*", devices);
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *pmu = found.gl_pathv[i] + strlen(devices) + 1;
        const char *name = text_base_name(pmu);

        /* The others give an event's unit and scale. */
        if (!strchr(name, '.'))
            buffer_format(names, "%.*s/%s/%c", (int)strcspn(pmu, "/"), pmu, name, '\0');
    }
    globfree(&found);
}

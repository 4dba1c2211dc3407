#include "lib/runtime/hotspot/tables.h"

#define ROW_LIMIT 8192
#define NAME_SIZE 128

#define NAMES(id, ...) [JVM_##id] = {__VA_ARGS__},

static const char *const names[JVM_ENTRY_COUNT][2] = {HOTSPOT_REQUIRED_ENTRIES(NAMES)
                                                          HOTSPOT_OPTIONAL_ENTRIES(NAMES)};

static void take(struct hotspot_tables *tables, const char *name, uint64_t value)
{
    for (size_t entry = 0; entry < JVM_ENTRY_COUNT; entry++) {
        if (strcmp(name, names[entry][0]) == 0 ||
            (names[entry][1] && strcmp(name, names[entry][1]) == 0)) {
            tables->values[entry] = value;
            tables->has[entry] = true;
        }
    }
}

/* Returns false at the row that ends a table. */
static bool read_name(struct remote *remote, char *name, uint64_t place)
{
    remote_read_string(remote, name, NAME_SIZE, remote_word(remote, place));
    return name[0] != '\0';
}

static void read_fields(struct remote *remote, const uint64_t *words, struct hotspot_tables *tables)
{
    char type[NAME_SIZE];
    char field[NAME_SIZE];
    char name[2 * NAME_SIZE + 1];

    for (uint64_t i = 0, row = words[EXPORT_FIELDS];
         i < ROW_LIMIT && read_name(remote, type, row + words[EXPORT_FIELD_TYPE]);
         i++, row += words[EXPORT_FIELD_STRIDE]) {
        bool is_static = remote_value(remote, int32_t, row + words[EXPORT_FIELD_IS_STATIC]);
        uint64_t place = row + words[is_static ? EXPORT_FIELD_ADDRESS : EXPORT_FIELD_OFFSET];

        read_name(remote, field, row + words[EXPORT_FIELD_NAME]);
        snprintf(name, sizeof(name), "%s::%s", type, field);
        take(tables, name, remote_word(remote, place));
    }
}

static void read_types(struct remote *remote, const uint64_t *words, struct hotspot_tables *tables)
{
    char name[NAME_SIZE];

    for (uint64_t i = 0, row = words[EXPORT_TYPES];
         i < ROW_LIMIT && read_name(remote, name, row + words[EXPORT_TYPE_NAME]);
         i++, row += words[EXPORT_TYPE_STRIDE])
        take(tables, name, remote_word(remote, row + words[EXPORT_TYPE_SIZE]));
}

bool hotspot_tables_read(struct remote *remote, const uint64_t *exports,
                         struct hotspot_tables *tables)
{
    uint64_t words[EXPORT_COUNT];

    for (size_t i = 0; i < EXPORT_COUNT; i++)
        words[i] = remote_word(remote, exports[i]);

    *tables = (struct hotspot_tables){0};
    read_fields(remote, words, tables);
    read_types(remote, words, tables);
    return !memchr(tables->has, false, JVM_FIRST_OPTIONAL);
}

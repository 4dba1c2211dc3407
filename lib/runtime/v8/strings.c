#include "lib/runtime/v8/strings.h"

#include "lib/base/utf8.h"
#include "lib/runtime/v8/layout.h"

/* Of the objects that one string is made of. */
#define PIECE_LIMIT 256

/* The bits of a string's type. */
#define REPRESENTATION_MASK 7
#define IS_ONE_BYTE 8
#define IS_UNCACHED 16

/* For an object that has moved or gone. */
#define TYPE_UNREADABLE UINT16_MAX

enum representation {
    SEQUENTIAL = 0,
    CONCATENATED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
};

/* Some characters of a string. */
struct piece {
    uint64_t string;
    uint32_t begin;
    uint32_t length;
};

struct pieces {
    VECTOR_FIELDS(struct piece);
};

static uint16_t type_of(struct remote *remote, uint64_t string)
{
    if (!(string & V8_POINTER_TAG))
        return V8_STRING_TYPE_LIMIT;

    uint64_t map = remote_word(remote, string - V8_POINTER_TAG);
    uint16_t type;

    if (!(map & V8_POINTER_TAG) ||
        !remote_read(remote, &type, sizeof(type), map - V8_POINTER_TAG + V8_MAP_TYPE))
        return TYPE_UNREADABLE;
    return type;
}

uint32_t v8_string_length(struct remote *remote, uint64_t string)
{
    if (type_of(remote, string) >= V8_STRING_TYPE_LIMIT)
        return 0;
    return remote_value(remote, uint32_t, string - V8_POINTER_TAG + V8_STRING_LENGTH);
}

/* The left half goes on top, to be taken first. */
static void push_halves(struct remote *remote, struct piece piece, uint64_t left, uint64_t right,
                        struct pieces *pending)
{
    uint32_t middle = v8_string_length(remote, left);
    uint32_t skipped = MINIMUM(piece.begin, middle);
    uint32_t taken = MINIMUM(piece.length, middle - skipped);

    vector_push(pending, (struct piece){right, piece.begin - skipped, piece.length - taken});
    vector_push(pending, (struct piece){left, skipped, taken});
}

static bool open_piece(struct remote *remote, struct piece piece, struct pieces *pending,
                       struct v8_string_parts *parts)
{
    uint16_t type = type_of(remote, piece.string);
    uint32_t width = type & IS_ONE_BYTE ? 1 : 2;
    uint64_t data = piece.string - V8_POINTER_TAG + V8_STRING_DATA;
    uint64_t first = remote_word(remote, data);
    uint64_t second = remote_word(remote, data + sizeof(uint64_t));

    if ((uint64_t)piece.begin + piece.length > v8_string_length(remote, piece.string))
        return false;

    switch (type & REPRESENTATION_MASK) {
    case CONCATENATED:
        push_halves(remote, piece, first, second, pending);
        return true;
    case SLICED:
        piece.begin += (uint32_t)(second >> V8_SMI_SHIFT);
        vector_push(pending, (struct piece){first, piece.begin, piece.length});
        return true;
    case THIN:
        vector_push(pending, (struct piece){first, piece.begin, piece.length});
        return true;
    case EXTERNAL:
        /* A string with no room for the pointer leaves it in its resource, after the vtable's. */
        data = type & IS_UNCACHED ? remote_word(remote, first + sizeof(uint64_t)) : second;
        break;
    case SEQUENTIAL:
        break;
    default:
        return false;
    }

    vector_push(parts,
                (struct v8_string_part){data + (uint64_t)piece.begin * width, piece.length, width});
    return true;
}

bool v8_string_find_parts(struct remote *remote, uint64_t string, uint32_t limit,
                          struct v8_string_parts *parts)
{
    AUTO_VECTOR struct pieces pending = {0};
    uint32_t length = v8_string_length(remote, string);

    vector_push(&pending, (struct piece){string, 0, MINIMUM(length, limit)});
    for (size_t i = 0; i < PIECE_LIMIT && pending.count > 0; i++) {
        struct piece piece = pending.items[--pending.count];

        if (piece.length > 0 && !open_piece(remote, piece, &pending, parts))
            return false;
    }
    return pending.count == 0;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

static void append_units(const uint32_t *units, size_t count, struct buffer *text)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t character = units[i];
        char bytes[UTF8_CHARACTER_LIMIT];

        if (is_surrogate(character, 0xd800) && i + 1 < count && is_surrogate(units[i + 1], 0xdc00))
            character = 0x10000 + ((character - 0xd800) << 10) + (units[++i] - 0xdc00);
        else if (character == 0 || is_surrogate(character, 0xd800) ||
                 is_surrogate(character, 0xdc00))
            character = '?';
        buffer_append(text, bytes, utf8_encode(character, bytes));
    }
}

bool v8_string_append(struct remote *remote, uint64_t string, uint32_t limit, struct buffer *text)
{
    AUTO_VECTOR struct v8_string_parts parts = {0};
    AUTO_VECTOR VECTOR(uint32_t) units = {0};

    if (type_of(remote, string) == TYPE_UNREADABLE ||
        !v8_string_find_parts(remote, string, limit, &parts))
        return false;

    vector_for_each(&parts, part) {
        AUTO_BUFFER struct buffer bytes = {0};

        if (!remote_append(remote, &bytes, (size_t)part->length * part->width, part->address))
            return false;
        for (uint32_t i = 0; i < part->length; i++)
            vector_push(&units, v8_string_unit(bytes.items, part->width, i));
    }

    append_units(units.items, units.count, text);
    return true;
}

#include "lib/runtime/hotspot/jvm.h"

#include "lib/base/text.h"
#include "lib/base/utf8.h"

#define SURROGATE_PAIR_SIZE 6
#define NUMBER_SIZE_LIMIT 5
#define FLAG_LIMIT 4096
#define FLAG_NAME_SIZE 32

static bool is_surrogate_pair(const uint8_t *bytes, size_t size)
{
    return size >= SURROGATE_PAIR_SIZE && bytes[0] == 0xed && (bytes[1] & 0xf0) == 0xa0 &&
           bytes[3] == 0xed && (bytes[4] & 0xf0) == 0xb0;
}

/* Java's modified UTF-8 writes a character beyond 16 bits as two surrogates. No library reads it.
 */
static void append_modified_utf8(struct buffer *text, const uint8_t *bytes, size_t size)
{
    for (const uint8_t *end = bytes + size; bytes < end;) {
        char character[UTF8_CHARACTER_LIMIT];

        if (!is_surrogate_pair(bytes, (size_t)(end - bytes))) {
            vector_push(text, (char)(*bytes++ ?: '?'));
            continue;
        }

        uint32_t high = (bytes[1] & 0xfU) << 6 | (bytes[2] & 0x3fU);
        uint32_t low = (bytes[4] & 0xfU) << 6 | (bytes[5] & 0x3fU);
        buffer_append(text, character, utf8_encode(0x10000 + (high << 10 | low), character));
        bytes += SURROGATE_PAIR_SIZE;
    }
    text_make_utf8(buffer_text(text));
}

bool jvm_append_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *text)
{
    uint8_t bytes[HOTSPOT_NAME_LIMIT];
    size_t size =
        MINIMUM((size_t)jvm_member(jvm, uint16_t, symbol, JVM_SYMBOL_LENGTH), sizeof(bytes));

    if (size == 0 ||
        !remote_read(jvm->remote, bytes, size, symbol + jvm->tables.values[JVM_SYMBOL_TEXT]))
        return false;

    append_modified_utf8(text, bytes, size);
    return true;
}

/* Java 8 marks some entries in their lowest bit. */
bool jvm_append_constant(const struct jvm *jvm, uint64_t pool, uint32_t index, struct buffer *text)
{
    uint64_t entry = jvm_pointer(jvm, pool + (uint64_t)index * ARCH_WORD, JVM_POOL_SIZE);

    return index != 0 && jvm_append_symbol(jvm, entry & ~1ULL, text);
}

/* A byte of 192 or more is followed by another, worth 64 times as much. Java 20 left out the 0. */
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *bytes)
{
    uint32_t excluded = jvm->facts.version >= 20;
    uint32_t number = 0;

    for (uint32_t i = 0; i < NUMBER_SIZE_LIMIT; i++) {
        uint32_t byte = cursor_u8(bytes);

        number += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return number;
}

bool jvm_read_flag(const struct jvm *jvm, const char *wanted, bool if_absent)
{
    uint64_t flag = jvm_pointer(jvm, 0, JVM_FLAGS);
    char name[FLAG_NAME_SIZE];

    for (uint64_t left = MINIMUM(jvm_pointer(jvm, 0, JVM_FLAG_COUNT), (uint64_t)FLAG_LIMIT);
         left > 0; left--, flag += jvm->tables.values[JVM_FLAG_SIZE]) {
        remote_read_string(jvm->remote, name, sizeof(name), jvm_pointer(jvm, flag, JVM_FLAG_NAME));
        uint64_t value = jvm_pointer(jvm, flag, JVM_FLAG_VALUE);

        if (strcmp(name, wanted) == 0)
            return remote_value(jvm->remote, uint8_t, value);
    }
    return if_absent;
}

#include "lib/unwind/emulator.h"

#define FIRST_UNKNOWN (1ULL << 32)

void emulator_init(struct emulator *emulator, const struct object *object)
{
    *emulator = (struct emulator){.object = object};
    table_init(&emulator->loads);
}

void emulator_deinit(struct emulator *emulator)
{
    table_deinit(&emulator->loads);
}

void path_init(struct path *path, uint64_t pc)
{
    *path = (struct path){.pc = pc};
    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++)
        path->registers[number].symbol = number;
}

struct value emulator_unknown(struct emulator *emulator)
{
    return (struct value){FIRST_UNKNOWN + emulator->unknown_count++, 0};
}

static bool is_same_place(const struct emulator *emulator, struct value left, struct value right)
{
    if (left.symbol == right.symbol || left.symbol >= SYMBOL_ZERO || right.symbol >= SYMBOL_ZERO)
        return value_equals(left, right);

    uint64_t left_base = emulator->example[left.symbol];
    uint64_t right_base = emulator->example[right.symbol];
    return left_base && right_base && left_base + left.offset == right_base + right.offset;
}

struct value emulator_load(struct emulator *emulator, const struct path *path, struct value address)
{
    for (size_t i = path->store_count; i-- > 0;) {
        if (is_same_place(emulator, path->stores[i].address, address))
            return path->stores[i].content;
    }

    if (address.symbol >= FIRST_UNKNOWN)
        return emulator_unknown(emulator);
    return (struct value){SYMBOL_ZERO + table_intern(&emulator->loads, &address), 0};
}

bool emulator_origin(const struct emulator *emulator, uint64_t symbol, struct value *address)
{
    if (symbol <= SYMBOL_ZERO || symbol >= FIRST_UNKNOWN)
        return false;

    *address = emulator->loads.items[symbol - SYMBOL_ZERO];
    return true;
}

/* Half of the room is kept for what a prologue saves, so that locals cannot crowd that out. */
void path_store(struct path *path, struct value address, struct value content, bool is_push)
{
    bool is_saved = content.symbol < ARCH_REGISTER_COUNT &&
                    ((ARCH_SAVED_MASK | 1U << ARCH_SP) >> content.symbol & 1);
    size_t room = is_push || is_saved ? EMULATOR_STORE_LIMIT : EMULATOR_STORE_LIMIT / 2;
    size_t index = 0;

    while (index < path->store_count && !value_equals(path->stores[index].address, address))
        index++;
    if (index == path->store_count && index >= room)
        return;

    path->stores[index] = (struct store){address, content};
    path->store_count = MAXIMUM(path->store_count, index + 1);
}

void path_note_call(struct path *path)
{
    for (size_t i = 0; i < path->call_count; i++) {
        if (value_equals(path->calls[i], path->registers[ARCH_SP]))
            return;
    }
    if (path->call_count < EMULATOR_CALL_LIMIT)
        path->calls[path->call_count++] = path->registers[ARCH_SP];
}

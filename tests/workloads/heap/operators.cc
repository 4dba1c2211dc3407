// Holds 16 MiB through each form of new. With REPLACED it has its own new and delete, as some
// programs do.
#include <cstdint>
#include <new>
#include <vector>

#include "cases.h"

#ifdef REPLACED
// A block that one side allocates and the other frees ends the program.
void *operator new(std::size_t size)
{
    char *block = static_cast<char *>(size < SIZE_MAX / 8 ? malloc(size + 16) : nullptr);

    if (!block)
        throw std::bad_alloc();
    *block = 'r';
    return block + 16;
}

void operator delete(void *block) noexcept
{
    REQUIRE(!block || static_cast<char *>(block)[-16] == 'r');
    free(block ? static_cast<char *>(block) - 16 : nullptr);
}
#endif

struct Plain {
    char bytes[4096];
};

struct alignas(256) Aligned {
    char bytes[4096];
};

#define HOLD(name, Type, creation, destruction) \
    extern "C" NAMED void hold_##name() \
    { \
        for (size_t i = 0; i < 16 * MIB / sizeof(Type); i++) { \
            destruction static_cast<Type *>(keep(creation)); \
            REQUIRE(reinterpret_cast<uintptr_t>(keep(creation)) % alignof(Type) == 0); \
        } \
    }

HOLD(object, Plain, new Plain, delete)
HOLD(array, Plain, new Plain[1], delete[])
HOLD(nothrow, Plain, new (std::nothrow) Plain, delete)
HOLD(aligned, Aligned, new Aligned, delete)
HOLD(aligned_array, Aligned, new (std::nothrow) Aligned[1], delete[])

static std::vector<char> destroyed_at_exit;

extern "C" NAMED void hold_until_destructors()
{
    destroyed_at_exit.reserve(16 * MIB);
}

static void run_out_of_memory()
{
    volatile size_t impossible = SIZE_MAX / 4;
    static int handler_calls;

    REQUIRE(!operator new[](impossible, std::nothrow));
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    try {
        keep(new char[impossible]);
        REQUIRE(!"it throws");
    } catch (const std::bad_alloc &) {
#ifndef REPLACED
        REQUIRE(handler_calls == 1);
#endif
    }
}

extern "C" void run(int may_run_out)
{
    hold_object();
    hold_array();
    hold_nothrow();
    hold_aligned();
    hold_aligned_array();
    hold_until_destructors();
    if (may_run_out)
        run_out_of_memory();
}

int main(int count, char **)
{
    run(count == 1);
}

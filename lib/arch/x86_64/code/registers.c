#include "lib/arch/x86_64/code/registers.h"

#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/base/memory.h"
#include "lib/probe/site.h"

uint16_t x86_register_offset(const char *name)
{
    static const struct {
        const char *names;
        uint16_t offset;
    } registers[] = {
        {" rax eax ax al ", REGISTER(rax)},
        {" ah ", REGISTER(rax) + 1},
        {" rbx ebx bx bl ", REGISTER(rbx)},
        {" bh ", REGISTER(rbx) + 1},
        {" rcx ecx cx cl ", REGISTER(rcx)},
        {" ch ", REGISTER(rcx) + 1},
        {" rdx edx dx dl ", REGISTER(rdx)},
        {" dh ", REGISTER(rdx) + 1},
        {" rsi esi si sil ", REGISTER(rsi)},
        {" rdi edi di dil ", REGISTER(rdi)},
        {" rbp ebp bp bpl ", REGISTER(rbp)},
        {" rsp esp sp spl ", REGISTER(rsp)},
        {" r8 r8d r8w r8b ", REGISTER(r8)},
        {" r9 r9d r9w r9b ", REGISTER(r9)},
        {" r10 r10d r10w r10b ", REGISTER(r10)},
        {" r11 r11d r11w r11b ", REGISTER(r11)},
        {" r12 r12d r12w r12b ", REGISTER(r12)},
        {" r13 r13d r13w r13b ", REGISTER(r13)},
        {" r14 r14d r14w r14b ", REGISTER(r14)},
        {" r15 r15d r15w r15b ", REGISTER(r15)},
        {" rip ", REGISTER(rip)},
    };
    AUTO_FREE char *word = memory_format(" %s ", name);

    for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
        if (strstr(registers[i].names, word))
            return registers[i].offset;
    }
    return PROBE_NO_WORD;
}

/* /proc/kallsyms. An address may have only the name of the nearest symbol before it. */
#include "lib/object/kallsyms.h"

#include "tests/fuzz/support/harness.h"

static void check_address(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct symbol *found = kallsyms_find(kallsyms, address);
    if (!found)
        return;

    REQUIRE(found->address <= address);
    vector_for_each(&kallsyms->symbols, symbol)
        REQUIRE(symbol->address <= found->address || symbol->address > address);
}

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = fuzz_file(input);
    struct kallsyms kallsyms = {0};
    uint64_t last = 0;

    REQUIRE(kallsyms_read(&kallsyms, file) == 0);
    vector_for_each(&kallsyms.symbols, symbol) {
        REQUIRE(symbol->address >= last && !strpbrk(symbol->name, "\t\n"));
        REQUIRE(memmem(input.next, input.left, symbol->name, strlen(symbol->name)));
        check_address(&kallsyms, symbol->address - 1);
        check_address(&kallsyms, symbol->address);
        last = symbol->address;
    }
    kallsyms_deinit(&kallsyms);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("ffffffff81000000 T _stext\nffffffff81000010 t __pfx_work\n"
                    "ffffffff81000020 T work\nffffffff81000020 W alias\n"
                    "ffffffff81000040 T __irq_text_end\nffffffff81000080 T _etext\n"
                    "ffffffff82000000 D table\nffffffffc0000000 t probe\t[module]\n",
                    "0000000000000000 T hidden\n");
}

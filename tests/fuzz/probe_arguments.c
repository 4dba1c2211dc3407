/* What says where a probe's arguments are: a USDT note's operands, and a
 * tracepoint's format. */
#include <asm/ptrace.h>

#include "lib/probe/operands.h"
#include "lib/probe/tracepoint_format.h"
#include "tests/fuzz/support/harness.h"

static bool find_symbol(void *unused, const char *name, uint64_t *address)
{
    (void)unused;
    *address = 0x4000;
    return strcmp(name, "table") == 0;
}

static void check_fetch(const struct probe_fetch *fetch, size_t context_size)
{
    const struct probe_operand *operand = &fetch->operand;

    REQUIRE(fetch->form <= PROBE_FORM_LOCATED_STRING);
    if (fetch->form == PROBE_FORM_UNREADABLE)
        return;

    REQUIRE(operand->size == 1 || operand->size == 2 || operand->size == 4 || operand->size == 8);
    REQUIRE(operand->base == PROBE_NO_WORD || operand->base < context_size);
    REQUIRE(operand->index == PROBE_NO_WORD || operand->index < context_size);
    REQUIRE(operand->scale <= 3);
}

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    struct probe_fetch fetches[PROBE_ARGUMENT_LIMIT];
    struct probe_parameters parameters;

    uint32_t count = probe_operands_parse(text, &(struct probe_symbols){find_symbol}, fetches);
    REQUIRE(count <= PROBE_ARGUMENT_LIMIT && (count > 0) == (text[strspn(text, " ")] != '\0'));
    for (size_t i = 0; i < count; i++)
        check_fetch(&fetches[i], sizeof(struct pt_regs));

    probe_tracepoint_format_parse(text, &parameters);
    REQUIRE(parameters.count <= PROBE_PARAMETER_LIMIT);
    for (size_t i = 0; i < parameters.count; i++) {
        REQUIRE(strlen(parameters.items[i].name) < PROBE_NAME_SIZE);
        check_fetch(&parameters.items[i].fetch, PROBE_NO_WORD);
    }
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("-4@%edi 8@16(%rsp,%rax,8) 1@$-5 8f@%xmm0 2@8+table(%rip) %ah",
                    "name: a\nID: 7\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
                    "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
                    "\tfield:const int fd;\toffset:24;\tsize:8;\tsigned:0;\n",
                    "\tfield:__data_loc char[] name;\toffset:8;\tsize:4;\tsigned:0;\n"
                    "\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;\n"
                    "\tfield:const char * path;\toffset:64;\tsize:8;\tsigned:0;\n");
}

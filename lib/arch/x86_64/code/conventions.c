/* Where functions have their arguments and results. */
#include "lib/arch/x86_64/code/registers.h"
#include "lib/probe/parameters.h"

void probe_parameters_of_c(struct probe_parameters *parameters)
{
    static const size_t registers[] = {REGISTER(rdi), REGISTER(rsi), REGISTER(rdx),
                                       REGISTER(rcx), REGISTER(r8),  REGISTER(r9)};

    *parameters = (struct probe_parameters){
        .has_result = true, .result = probe_fetch_at(REGISTER(rax), ARCH_WORD, true)};
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
        probe_parameters_add(parameters, NULL, probe_fetch_at(registers[i], ARCH_WORD, true));

    /* The rest lie above the return address. */
    for (size_t slot = 1; parameters->count < PROBE_PARAMETER_LIMIT; slot++) {
        struct probe_fetch fetch = probe_fetch_at(REGISTER(rsp), ARCH_WORD, true);

        fetch.operand.is_memory = true;
        fetch.operand.displacement = (int64_t)(slot * ARCH_WORD);
        probe_parameters_add(parameters, NULL, fetch);
    }
    parameters->usual_count = ARRAY_SIZE(registers);
}

/* A string takes two registers, so each notes where its length would be. */
void probe_parameters_of_go(struct probe_parameters *parameters)
{
    static const size_t registers[] = {REGISTER(rax), REGISTER(rbx), REGISTER(rcx),
                                       REGISTER(rdi), REGISTER(rsi), REGISTER(r8),
                                       REGISTER(r9),  REGISTER(r10), REGISTER(r11)};

    *parameters = (struct probe_parameters){.has_result = true};
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
        struct probe_fetch fetch = probe_fetch_at(registers[i], ARCH_WORD, true);

        fetch.extent = i + 1 < ARRAY_SIZE(registers) ? (uint32_t)registers[i + 1] : 0;
        probe_parameters_add(parameters, NULL, fetch);
    }
    parameters->result = parameters->items[0].fetch;
}

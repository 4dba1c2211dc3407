#include "lib/runtime/references.h"

#include "lib/arch/arch.h"
#include "lib/arch/x86_64/code/decoded.h"

#define FAR_BRANCH_SIZE 6
#define RELATIVE_ADDRESSING 5
#define GLIBC_VECTOR_STRIDE 16
#define MUSL_VECTOR_STRIDE 8

/* What a register holds: a sum of these. */
struct sum {
    bool is_known;
    bool has_thread_pointer;
    /* How `entry` counts. With THREAD_LOCAL_FIXED it does not. */
    enum thread_local_model model;
    uint64_t entry;
    uint64_t constant;
};

static struct cursor code_of(const struct object *object, struct code_range function)
{
    struct cursor code = object_bytes_at(object, function.begin);
    size_t size = MINIMUM(function.end - function.begin, (uint64_t)REFERENCES_CODE_LIMIT);

    code.left = MINIMUM(code.left, size);
    return code;
}

/* The size of the data that an instruction addresses from its own address, or 0. */
static uint32_t measure_relative_data(struct cursor code)
{
    struct decoded decoded;
    size_t count = x86_decode(code, &decoded) ? decoded.whole.operand_count_visible : 0;

    for (const ZydisDecodedOperand *operand = decoded.operands; count-- > 0; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.base == ZYDIS_REGISTER_RIP)
            return operand->size / 8U;
    }
    return 0;
}

/* An interpreter's loop is long, so operands are decoded only where they may matter. */
void references_list(const struct object *object, struct code_range function,
                     struct references *references)
{
    struct cursor code = code_of(object, function);
    uint64_t next = function.begin;
    ZydisDecodedInstruction whole;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    while (code.left > 0 && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.next,
                                                                       code.left, &whole))) {
        bool may_have_data = whole.raw.modrm.mod == 0 && whole.raw.modrm.rm == RELATIVE_ADDRESSING;
        uint32_t size = may_have_data ? measure_relative_data(code) : 0;

        cursor_take(&code, whole.length);
        next += whole.length;

        uint64_t target = next + whole.raw.imm[0].value.u;
        if (size > 0)
            vector_push(references, (struct reference){REFERENCE_DATA, size,
                                                       next + (uint64_t)whole.raw.disp.value});
        else if (whole.raw.imm[0].is_relative && !code_range_holds(&function, target))
            vector_push(references,
                        (struct reference){whole.mnemonic == ZYDIS_MNEMONIC_CALL ? REFERENCE_CALL
                                                                                 : REFERENCE_JUMP,
                                           0, target});
    }
}

void references_guess_branches(const struct object *object, struct code_range function,
                               struct references *references)
{
    struct cursor code = code_of(object, function);

    for (size_t i = 0; i + FAR_BRANCH_SIZE <= code.left; i++) {
        struct cursor branch = cursor_at(code, i);
        if ((cursor_u16(&branch) & 0xf0ff) != 0x800f)
            continue;

        uint64_t target = function.begin + i + FAR_BRANCH_SIZE +
                          (uint64_t)(int64_t)cursor_value(&branch, int32_t);
        if (!code_range_holds(&function, target))
            vector_push(references, (struct reference){REFERENCE_JUMP, 0, target});
    }
}

/* NULL unless it is a general register, or a part of one. */
static struct sum *sum_in(struct sum *registers, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? &registers[whole - ZYDIS_REGISTER_RAX]
               : NULL;
}

static struct sum address_of(struct sum *registers, const ZydisDecodedOperand *operand,
                             uint64_t next)
{
    const struct sum *base = sum_in(registers, operand->mem.base);
    struct sum sum = {true, .constant = operand->mem.base == ZYDIS_REGISTER_RIP ? next : 0};

    sum = base ? *base : sum;
    sum.is_known &= operand->mem.index == ZYDIS_REGISTER_NONE;
    sum.has_thread_pointer |= operand->mem.segment == ZYDIS_REGISTER_FS;
    sum.constant += (uint64_t)operand->mem.disp.value;
    return sum;
}

/* Above the thread pointer is the control block, with its own address and the stack's guard. */
static bool is_variable(struct sum address)
{
    return address.is_known &&
           (address.model == THREAD_LOCAL_MODULE ||
            (address.has_thread_pointer &&
             (address.model == THREAD_LOCAL_INDIRECT || (int64_t)address.constant < 0)));
}

static struct sum load(struct sum address)
{
    if (!address.is_known || address.model != THREAD_LOCAL_FIXED)
        return (struct sum){0};
    if (address.has_thread_pointer)
        return (struct sum){address.constant == 0, true};
    return (struct sum){true, .model = THREAD_LOCAL_INDIRECT, .entry = address.constant};
}

/* It goes to the loader, or to a descriptor's function, which returns that one's second word. */
static struct sum call(struct sum *registers, const ZydisDecodedOperand *target)
{
    bool is_descriptor =
        target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RAX;
    struct sum argument =
        *sum_in(registers, is_descriptor ? ZYDIS_REGISTER_RAX : ZYDIS_REGISTER_RDI);

    return (struct sum){argument.is_known && argument.model == THREAD_LOCAL_FIXED,
                        .model = is_descriptor ? THREAD_LOCAL_INDIRECT : THREAD_LOCAL_MODULE,
                        .entry = argument.constant + (is_descriptor ? ARCH_WORD : 0)};
}

/* What an instruction leaves in the register that is its first operand. */
static struct sum evaluate(struct sum *registers, const struct decoded *decoded, uint64_t next)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];

    if (decoded->whole.mnemonic == ZYDIS_MNEMONIC_LEA)
        return address_of(registers, source, next);
    if (decoded->whole.mnemonic != ZYDIS_MNEMONIC_MOV)
        return (struct sum){0};
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(address_of(registers, source, next));
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct sum){true, .constant = source->imm.value.u};

    const struct sum *copied = sum_in(registers, source->reg.value);
    return copied ? *copied : (struct sum){0};
}

static uint32_t find_vector_stride(const struct object *object)
{
    static const char glibc[] = "libc.so.6";
    struct cursor names = object_section_bytes(object, ".dynstr", NULL);

    return names.left > 0 && memmem(names.next, names.left, glibc, sizeof(glibc))
               ? GLIBC_VECTOR_STRIDE
               : MUSL_VECTOR_STRIDE;
}

bool references_find_thread_local(const struct object *object, struct code_range function,
                                  struct thread_local_place *place)
{
    struct sum registers[ARCH_REGISTER_COUNT] = {0};
    struct cursor code = code_of(object, function);
    uint64_t next = function.begin;

    for (struct decoded decoded; x86_decode(code, &decoded);) {
        const ZydisDecodedOperand *first = &decoded.operands[0];
        const ZydisDecodedOperand *second = &decoded.operands[1];

        cursor_take(&code, decoded.whole.length);
        next += decoded.whole.length;
        if (decoded.whole.mnemonic == ZYDIS_MNEMONIC_CALL)
            *sum_in(registers, ZYDIS_REGISTER_RAX) = call(registers, first);
        if (decoded.whole.operand_count_visible < 2 || first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !sum_in(registers, first->reg.value))
            continue;

        if (decoded.whole.mnemonic == ZYDIS_MNEMONIC_MOV &&
            second->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            is_variable(address_of(registers, second, next))) {
            struct sum found = address_of(registers, second, next);

            *place = (struct thread_local_place){found.model, find_vector_stride(object),
                                                 found.entry, found.constant};
            return true;
        }
        *sum_in(registers, first->reg.value) = evaluate(registers, &decoded, next);
    }
    return false;
}

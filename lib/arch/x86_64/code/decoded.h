/* Decodes one instruction, with its operands. */
#pragma once

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#include "lib/base/cursor.h"

struct decoded {
    ZydisDecodedInstruction whole;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool x86_decode(struct cursor code, struct decoded *decoded)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return code.left > 0 &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.next, code.left, &decoded->whole,
                                               decoded->operands));
}

/*
 * names KIND SECONDS DEPTH NAME_BYTES RATE
 *
 * Launches kernels of a microsecond, RATE a second, within DEPTH fixed ranges. It says "ready" and
 * waits for a line before it starts, and at the end prints their time in nanoseconds. On a slow
 * machine it takes longer, rather than make fewer than 40,000. Each has a new name of some KIND:
 *
 *   numbers   a range with a sequence number, as from PyTorch's emit_nvtx
 *   words     a range with a random word
 *   kernels   a kernel of the longest name, in place of a range
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/gpu/double/double.h"

#define KERNEL_LENGTH 1000
#define RANGE_NAME_SIZE 256
#define LONGEST_KERNEL_NAME 16000
#define WORD_LENGTH 12
#define SURE_LAUNCHES 40000
#define LETTER_COUNT (1U << 22)

/* A name starts anywhere in these. They last, as the names that CUPTI points to do. */
static char letters[LETTER_COUNT + LONGEST_KERNEL_NAME + 1];

static void push_padded(const char *text, size_t size)
{
    char name[RANGE_NAME_SIZE] = {0};

    memset(name, ' ', size - 1);
    name[size - 1] = '.';
    memcpy(name, text, strnlen(text, size));
    nvtxRangePushA(name);
}

static void launch(const char *kind, uint64_t number, size_t name_size)
{
    char text[RANGE_NAME_SIZE];

    if (strcmp(kind, "kernels") == 0) {
        cudaLaunchKernel(&letters[number % LETTER_COUNT], KERNEL_LENGTH, 0);
        return;
    }

    if (strcmp(kind, "numbers") == 0)
        snprintf(text, sizeof(text), "aten::conv2d, seq = %lu, op_id = %lu", number, number * 3);
    else
        snprintf(text, sizeof(text), "%.*s", WORD_LENGTH, &letters[number % LETTER_COUNT]);
    push_padded(text, name_size);
    cudaLaunchKernel("gemm", KERNEL_LENGTH, 0);
    nvtxRangePop();
}

int main(int count, char **arguments)
{
    if (count != 6)
        return 2;

    uint64_t length = (uint64_t)(strtod(arguments[2], NULL) * 1e9);
    size_t name_size = strtoul(arguments[4], NULL, 10) % RANGE_NAME_SIZE;
    uint64_t interval = 1000000000 / strtoul(arguments[5], NULL, 10);
    char text[RANGE_NAME_SIZE];

    for (size_t i = 0; strcmp(arguments[1], "numbers") != 0 && i + 1 < sizeof(letters); i++)
        letters[i] = (char)('g' + random() % 20);

    cuInit(0);
    puts("ready");
    fflush(stdout);
    getchar();

    for (int depth = 0; depth < strtol(arguments[3], NULL, 10); depth++) {
        snprintf(text, sizeof(text), "layer%d", depth);
        push_padded(text, name_size);
    }

    uint64_t launches = 0;
    for (uint64_t begin = double_now(); launches * interval < length;) {
        uint64_t now = double_now();

        if (now >= begin + length && launches >= SURE_LAUNCHES)
            break;
        if (now < begin + launches * interval)
            usleep(1000);
        else
            launch(arguments[1], launches++, name_size);
    }

    cuCtxSynchronize();
    printf("%lu\n", launches * KERNEL_LENGTH);
    return 0;
}

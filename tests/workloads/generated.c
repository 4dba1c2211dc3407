/*
 * generated SECONDS SHAPE: main > a > b > generated code > spin, as a JIT compiler's code calls a
 * library. "runtime" and "trampolines" run 2,048 copies in turn, with a frame pointer and without.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define SLOT_SIZE 32
#define SLOT_COUNT 2048

/* Each calls its second argument with its first. */
typedef void relay(void *argument, void (*function)(void *argument));

struct code {
    const char *bytes;
    size_t size;
};

#define CODE(text) ((struct code){text, sizeof(text) - 1})

/* sub $8, %rsp; call *%rsi; add $8, %rsp; ret. The caller's frame pointer stays in place. */
#define UNTOUCHED CODE("\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3")
/* The same with push $0, three times and once. Their calls are at one address. */
#define LARGER CODE("\x6a\x00\x6a\x00\x6a\x00\x90\x90\xff\xd6\x48\x83\xc4\x18\xc3")
#define SMALLER CODE("\x6a\x00\x90\x90\x90\x90\x90\x90\xff\xd6\x48\x83\xc4\x08\xc3")
/* push %rbp; mov $1, %ebp; call *%rsi; pop %rbp; ret */
#define CLOBBERS CODE("\x55\xbd\x01\x00\x00\x00\xff\xd6\x5d\xc3")
/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
#define KEEPS CODE("\x55\x48\x89\xe5\xff\xd6\x5d\xc3")
/* push %rax; call *%rsi; pop %rax; pop %rax; xchg %rax, %rdx; push %rdx; ret. We do not follow
 * xchg. */
#define OBSCURE CODE("\x50\xff\xd6\x58\x58\x48\x92\x52\xc3")
/* mov $500000, %ecx; 1: dec %ecx; jnz 1b; ret */
#define FRAMELESS CODE("\xb9\x20\xa1\x07\x00\xff\xc9\x75\xfc\xc3")

/*
 * As .NET's first version of a method with a loop, which calls its first argument from a
 * replacement point: mov %rsi, %r11; mov %rdi, %r10; push %rbp; sub $32, %rsp; lea 32(%rsp), %rbp;
 * xor %eax, %eax; jg 1f; lea -8(%rbp), %rdi; mov $42, %esi; call 2f; 1: add $32, %rsp; pop %rbp;
 * ret; 2: jmp *%r10
 */
#define OLD_VERSION \
    CODE( \
        "\x49\x89\xf3\x49\x89\xfa\x55\x48\x83\xec\x20\x48\x8d\x6c\x24\x20\x31\xc0\x7f\x0e\x48\x8d" \
        "\x7d\xf8\xbe\x2a\0\0\0\xe8\x06\0\0\0\x48\x83\xc4\x20\x5d\xc3\x41\xff\xe2")
/* mov (%rbp), %rax; push %rax; mov %rsp, %rbp; call *%r11; and it leaves both frames, as OBSCURE
 * does. */
#define NEW_VERSION \
    CODE("\x48\x8b\x45\0\x50\x48\x89\xe5\x41\xff\xd3\x48\x83\xc4\x30\x5d\x58\x48\x92\x52\xc3")

static char *memory;

static relay *slot(size_t number)
{
    return (relay *)(memory + number % SLOT_COUNT * SLOT_SIZE);
}

static void generate(size_t first, size_t count, struct code code)
{
    for (size_t number = first; number < first + count; number++)
        memcpy((void *)slot(number), code.bytes, code.size);
}

FRAME static void spin(void *argument)
{
    (void)argument;
    burn(0.0005);
}

FRAME static void nap(void *argument)
{
    (void)argument;
    sleep(60);
}

/* mov %rsi, %rax; mov %rdi, %rsi; push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; ret */
#define PASSES_ON CODE("\x48\x89\xf0\x48\x89\xfe\x55\x48\x89\xe5\xff\xd0\x5d\xc3")

/* Far from `memory`. Only a step from the frame that it calls can show that it is on a stack. */
static relay *generate_apart(void)
{
    void *page = mmap(memory - (1L << 32), SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return (relay *)memcpy(page, PASSES_ON.bytes, PASSES_ON.size);
}

FRAME static void late(double seconds, relay *outer, relay *inner)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        outer((void *)spin, (void (*)(void *))(void *)inner);
}

FRAME static void replace_in_loop(double seconds)
{
    generate(0, 1, OLD_VERSION);
    generate(2, 1, NEW_VERSION);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        slot(0)((void *)spin, NULL);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        slot(0)((void *)slot(2), spin);
}

/* Runs through the first `count` slots in turn. */
FRAME static void b(double seconds, size_t count, void (*function)(void *argument))
{
    size_t number = 0;

    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        slot(number++ * 37 % count)(NULL, function);
}

FRAME static void a(double seconds, const char *shape)
{
    if (strcmp(shape, "clobbers") == 0) {
        generate(0, 1, CLOBBERS);
    } else if (strcmp(shape, "keeps") == 0) {
        generate(0, 1, KEEPS);
    } else if (strcmp(shape, "obscure") == 0) {
        generate(0, 1, OBSCURE);
    } else if (strcmp(shape, "replaced") == 0) {
        generate(0, 1, SMALLER);
        b(seconds, 1, spin);
        generate(0, 1, LARGER);
    } else if (strcmp(shape, "dotnet") == 0) {
        replace_in_loop(seconds);
        return;
    } else if (strcmp(shape, "runtime") == 0) {
        generate(0, SLOT_COUNT, KEEPS);
    } else if (strcmp(shape, "stub") == 0) {
        generate(0, SLOT_COUNT, KEEPS);
        b(seconds, SLOT_COUNT, spin);
        generate(SLOT_COUNT / 4, 1, FRAMELESS);
        b(seconds, 1, (void (*)(void *))(void *)slot(SLOT_COUNT / 4));
        return;
    } else if (strcmp(shape, "stray") == 0 || strcmp(shape, "new") == 0) {
        relay *outer = strcmp(shape, "stray") == 0 ? generate_apart() : NULL;

        generate(0, SLOT_COUNT, KEEPS);
        b(seconds, SLOT_COUNT, spin);
        generate(SLOT_COUNT / 4, 1, LARGER);
        late(seconds, outer ? outer : generate_apart(), slot(SLOT_COUNT / 4));
        return;
    } else {
        generate(0, SLOT_COUNT, UNTOUCHED);
    }

    bool has_many = strcmp(shape, "runtime") == 0 || strcmp(shape, "trampolines") == 0;
    b(seconds, has_many ? SLOT_COUNT : 1, strcmp(shape, "sleeps") == 0 ? nap : spin);
}

int main(int count, char **arguments)
{
    memory = mmap(NULL, SLOT_COUNT * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    a(number_argument(count, arguments, 1, 1), arguments[2]);
    return 0;
}

/*
 * A Go program's file and memory. The input is the file, a change that the process makes while it
 * is read, and the memory, which begins at runtime.allgs. The collector must accept the answer.
 */
#include "lib/runtime/go/goroutines.h"

#include "daemon/collector/sources/tasks/amounts.h"
#include "lib/runtime/go/layout.h"
#include "tests/fuzz/support/harness.h"

#define BUDGET 4
#define STACK_TOP 128
#define FUNCTION_SIZE 32

struct target {
    uint64_t base;
    struct cursor memory;
    /* The byte at this offset goes up at each read. */
    uint16_t restless;
    uint8_t read_count;
};

/* Blocks are read whole, so there are zeros around the memory. */
static bool fetch(void *context, void *destination, size_t size, uint64_t address)
{
    struct target *target = context;
    uint8_t *bytes = destination;

    target->read_count++;
    for (size_t i = 0; i < size; i++) {
        uint64_t offset = address + i - target->base;

        bytes[i] = offset < target->memory.left ? target->memory.next[offset] : 0;
        bytes[i] += offset && offset == target->restless ? target->read_count : 0;
    }
    return address - target->base + size < target->memory.left + 2 * size;
}

static struct task_answer check_answer(const struct task_reading *reading)
{
    CLEANUP(task_amounts_deinit) struct task_amounts amounts = {0};
    AUTO_BUFFER struct buffer answer = {0};

    task_reading_encode(reading, &answer);
    REQUIRE(task_amounts_parse(fuzz_bytes_of(&answer), &amounts));
    REQUIRE(amounts.answer.task_count + amounts.answer.torn_count <= BUDGET);
    return amounts.answer;
}

static struct task_answer read_program(const struct unwind_source *source, struct cursor input)
{
    static struct remote remote;
    CLEANUP(task_reading_deinit) struct task_reading reading;
    struct go_layout layout = {0};
    struct task_program program = {source};
    uint64_t offset = 0;

    /* The process has the file at its own addresses. */
    object_address_to_offset(source->object, source->go.text, &offset);
    program.bias = source->go.text - offset;
    go_layout_find(source, &layout);

    uint16_t restless = cursor_u16(&input);
    AUTO_FREE void *notes = goroutine_reader.create_notes(&program);
    task_reading_init(&reading, BUDGET, 0);
    remote_init(&remote, fetch, &(struct target){layout.goroutines, input, restless});
    if (notes)
        goroutine_reader.read(notes, &program, &remote, &reading);
    return check_answer(&reading);
}

static struct task_answer read_input(struct cursor input)
{
    AUTO_PART struct cursor image = fuzz_take_part(&input);
    AUTO_CLOSE int file = fuzz_file(image);
    struct unwind_source source;
    struct object *object;

    if (object_open(file, &object))
        return (struct task_answer){0};

    unwind_source_init(&source, object);
    struct task_answer answer = read_program(&source, input);
    unwind_source_deinit(&source);
    object_close(object);
    return answer;
}

void fuzz_one(struct cursor input)
{
    CLEANUP(task_amounts_deinit) struct task_amounts amounts = {0};

    read_input(input);
    task_amounts_parse(input, &amounts);
}

struct memory {
    uint64_t slice[3];
    uint64_t array[2];
    uint64_t g[GO_G_SIZE_LIMIT / 8];
    uint64_t stack[8];
};

/* One goroutine, in main.main, time.Sleep and runtime.gopark. */
static struct memory lay_out(uint64_t base, uint64_t text)
{
    uint64_t g = base + offsetof(struct memory, g);
    uint64_t stack = base + offsetof(struct memory, stack);
    struct memory memory = {{base + offsetof(struct memory, array), 2, 2}, {g}};

    memory.g[GO_G_STACK_LOW / 8] = stack - 8;
    memory.g[GO_G_STACK_HIGH / 8] = stack + sizeof(memory.stack);
    memory.g[GO_G_SAVED_SP / 8] = stack;
    memory.g[GO_G_SAVED_PC / 8] = text + FUNCTION_SIZE + 1;
    memory.g[GO_G_SELF / 8] = g;
    memory.g[STACK_TOP / 8] = stack + 48;
    memory.g[(STACK_TOP + GO_G_STATUS) / 8] = 4;
    memory.g[(STACK_TOP + GO_G_ID) / 8] = 1;
    for (uint64_t i = 0; i < 3; i++)
        memory.stack[2 * i + 1] = text + (i + 2) * FUNCTION_SIZE + 1;
    return memory;
}

static struct task_answer seed(const struct buffer *image, struct memory memory, uint16_t restless)
{
    AUTO_BUFFER struct buffer bytes = {0};

    fuzz_append_part(&bytes, image->items, image->count);
    buffer_append_value(&bytes, restless);
    buffer_append_value(&bytes, memory);
    fuzz_seed(bytes.items, bytes.count);
    return read_input(fuzz_bytes_of(&bytes));
}

void fuzz_make_seeds(void)
{
    AUTO_BUFFER struct buffer image = {0};
    struct unwind_source source;
    struct go_layout layout;
    struct object *object;

    fuzz_read_specimen("goroutines", &image);
    AUTO_CLOSE int file = fuzz_file(fuzz_bytes_of(&image));
    REQUIRE(object_open(file, &object) == 0);
    unwind_source_init(&source, object);
    REQUIRE(go_layout_find(&source, &layout));

    struct memory memory = lay_out(layout.goroutines, source.go.text);
    unwind_source_deinit(&source);
    object_close(object);
    REQUIRE(seed(&image, memory, 0).task_count == 1);

    /* It keeps running and parking again in the same place. */
    struct task_answer torn = seed(&image, memory, offsetof(struct memory, g) + STACK_TOP + 63);
    REQUIRE(torn.task_count == 0 && torn.torn_count == 1);

    /* Its stack ends too soon. */
    memory.stack[3] = memory.stack[5];
    torn = seed(&image, memory, 0);
    REQUIRE(torn.task_count == 0 && torn.torn_count == 1);
}

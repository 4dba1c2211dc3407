#include "lib/runtime/go/goroutines.h"

#include "lib/runtime/code.h"
#include "lib/runtime/go/calls.h"
#include "lib/runtime/go/layout.h"

#define STATUS_WAITING 4
/* It is waiting, and the collector has found that nothing can wake it. */
#define STATUS_LEAKED 10
/* Set while the collector scans its stack. */
#define STATUS_SCAN_BIT 0x1000U

/* A check may fail by chance, if the array or a stack moves meanwhile. */
#define DOUBT_LIMIT 8

struct notes {
    struct go_layout layout;
    /* From an ELF address to an address in the process. */
    uint64_t shift;
    bool is_layout_proven;
    unsigned doubt_count;
    struct go_calls calls;
};

/* One reading. */
struct census {
    struct notes *notes;
    const struct go_table *table;
    struct remote *remote;
    /* The array of pointers to every goroutine, including those that have ended. */
    uint64_t array;
};

/* The first part of a struct g. */
struct goroutine {
    uint64_t address;
    uint64_t words[GO_G_SIZE_LIMIT / sizeof(uint64_t)];
};

bool goroutines_are_in(const struct object *object)
{
    GElf_Shdr header;

    return object_find_section(object, ".go.buildinfo", &header) ||
           object_find_section(object, ".gopclntab", &header);
}

static void *create_notes(const struct task_program *program)
{
    const struct unwind_source *source = program->source;
    struct go_layout layout;
    uint64_t shift;

    if (!object_is_native(source->object) || !go_layout_find(source, &layout) ||
        !code_find_shift(source->object, source->go.text, &shift))
        return NULL;

    struct notes *notes = NEW(struct notes);
    notes->layout = layout;
    notes->shift = shift + program->bias;
    return notes;
}

static size_t measure_notes(const void *notes)
{
    (void)notes;
    return sizeof(struct notes);
}

static uint64_t member(const struct goroutine *goroutine, size_t offset)
{
    return goroutine->words[offset / sizeof(uint64_t)];
}

static struct goroutine read_goroutine(const struct census *census, uint64_t address)
{
    struct goroutine goroutine = {address};

    remote_read(census->remote, goroutine.words, census->notes->layout.stack_top + GO_G_TAIL_SIZE,
                address);
    return goroutine;
}

/* One that still has a thread is only about to park, or is working on the system's stack. */
static bool is_waiting(const struct go_layout *layout, const struct goroutine *goroutine)
{
    uint32_t status =
        (uint32_t)member(goroutine, layout->stack_top + GO_G_STATUS) & ~STATUS_SCAN_BIT;

    return (status == STATUS_WAITING || status == STATUS_LEAKED) &&
           !member(goroutine, GO_G_THREAD) && member(goroutine, GO_G_SELF) == goroutine->address;
}

/* Each frame's size is known, so a walk of a whole stack ends exactly at its top. */
static enum task_state walk(const struct census *census, const struct goroutine *goroutine,
                            struct task_reading *reading, enum wait_cause *cause)
{
    struct notes *notes = census->notes;
    uint64_t top = member(goroutine, notes->layout.stack_top);
    uint64_t pc = member(goroutine, GO_G_SAVED_PC);
    bool is_runtimes_own = true;

    for (uint64_t sp = member(goroutine, GO_G_SAVED_SP); sp <= top;) {
        const struct go_call *call =
            go_calls_find(&notes->calls, census->table, pc - 1 - notes->shift);
        if (!call)
            break;
        if (reading->frames.count == 0 && !(call->roles & GO_ROLE_PARKS))
            return TASK_ABSENT;
        if (!task_add_frame(reading, (struct task_frame){pc - 1}))
            return TASK_SUSPENDED;

        *cause = go_calls_refine_cause(*cause, call);
        is_runtimes_own &= (call->roles & GO_ROLE_RUNTIME) != 0;
        if (call->roles & GO_ROLE_OUTERMOST)
            return sp != top ? TASK_TORN : is_runtimes_own ? TASK_ABSENT : TASK_SUSPENDED;

        pc = remote_word(census->remote, sp + call->frame_size);
        sp += call->frame_size + (uint64_t)ARCH_CALL_PUSH_SIZE;
    }
    return TASK_TORN;
}

static enum task_state read_slot(void *context, struct task_reading *reading, uint64_t slot,
                                 enum wait_cause *cause)
{
    const struct census *census = context;
    uint64_t address = remote_word(census->remote, census->array + slot * ARCH_WORD);
    struct goroutine before = read_goroutine(census, address);

    if (!is_waiting(&census->notes->layout, &before))
        return TASK_ABSENT;

    enum task_state state = walk(census, &before, reading, cause);
    remote_forget(census->remote);
    if (state != TASK_SUSPENDED)
        return state;

    /* It differs if the stack has moved, or if the goroutine has run, even back to the same place.
     */
    struct goroutine after = read_goroutine(census, address);
    return memcmp(&before, &after, sizeof(before)) == 0 ? TASK_SUSPENDED : TASK_TORN;
}

/* The first goroutine runs main.main, and has the id 1. */
static bool fits_first_goroutine(const struct census *census)
{
    const struct go_layout *layout = &census->notes->layout;
    struct goroutine first = read_goroutine(census, remote_word(census->remote, census->array));
    uint64_t top = member(&first, layout->stack_top);

    return member(&first, GO_G_SELF) == first.address &&
           member(&first, layout->stack_top + GO_G_ID) == 1 &&
           top > member(&first, GO_G_STACK_LOW) && top <= member(&first, GO_G_STACK_HIGH);
}

static enum task_result read_goroutines(void *own, const struct task_program *program,
                                        struct remote *remote, struct task_reading *reading)
{
    struct notes *notes = own;
    struct {
        uint64_t array;
        uint64_t length;
        uint64_t capacity;
    } all;

    if (!remote_read(remote, &all, sizeof(all), notes->layout.goroutines + notes->shift) ||
        all.length > TASK_COUNT_LIMIT)
        return TASKS_TORN;

    /* The runtime starts goroutines of its own before any of the program's code. */
    if (all.length < 2)
        return TASKS_NONE;
    if (all.length > all.capacity)
        return TASKS_TORN;

    struct census census = {notes, &program->source->go, remote, all.array};
    notes->is_layout_proven = notes->is_layout_proven || fits_first_goroutine(&census);
    if (!notes->is_layout_proven)
        return ++notes->doubt_count < DOUBT_LIMIT ? TASKS_TORN : TASKS_UNSUPPORTED;

    task_sample_slots(reading, all.length, reading->budget, read_slot, &census);
    return TASKS_READ;
}

const struct task_reader goroutine_reader = {
    .noun = "goroutines",
    .supported_versions = "Go 1.18 to 1.26",
    .create_notes = create_notes,
    .destroy_notes = free,
    .measure_notes = measure_notes,
    .read = read_goroutines,
};

/* Toy's entry in the table of runtimes. */
#include "lib/runtime/runtime.h"

#include "lib/proc/tasks.h"
#include "lib/runtime/toy/walker.h"

UNWIND_INLINE bool toy_read(uint32_t tid, void *destination, uint64_t size, uint64_t address)
{
    return tasks_read_memory(tid, destination, size, address) == size;
}

static struct toy_places place(const struct runtime_attachment *attachment)
{
    const struct toy_places *offsets = (const void *)attachment->facts.detail;
    uint64_t bias = attachment->bias;

    return (struct toy_places){offsets->current_frame + bias, offsets->loop_begin + bias,
                               offsets->loop_end + bias};
}

static void attach(const struct runtime_attachment *attachment, struct runtime_process *process)
{
    struct toy_places places = place(attachment);

    memcpy(process->detail, &places, sizeof(places));
}

static void walk_stopped(struct runtime_stopped_walk *stopped)
{
    AUTO_FREE struct toy_walk *walk = NEW(struct toy_walk);

    toy_start(walk, &stopped->process, stopped->lineage, stopped->tid);
    while (toy_step(walk, stopped->tid)) {
        struct function_record record = {0, walk->key, stopped->process.tenant, RUNTIME_TOY,
                                         sizeof(walk->function)};

        buffer_append_value(&stopped->functions, record);
        buffer_append_value(&stopped->functions, walk->function);
    }
    vector_append(&stopped->frames, walk->frames, walk->count);
    stopped->status = walk->status;
}

static void find_roles(const struct runtime_stacks *stacks, uint8_t *roles)
{
    struct toy_places places = place(stacks->attachment);

    for (size_t i = 0; i < stacks->native_count; i++) {
        uint64_t address = stacks->native[i].address;

        if (address >= places.loop_begin && address < places.loop_end)
            roles[i] = NATIVE_LOOP | NATIVE_REPLACED;
    }
}

static enum runtime_status check(const struct runtime_stacks *stacks)
{
    return stacks->status;
}

const struct runtime toy_runtime = {
    .supported_versions = "Toy 1",
    .library_prefix = "libtoy",
    .attach = attach,
    .walk_stopped = walk_stopped,
    .find_roles = find_roles,
    .check = check,
};

#include "lib/runtime/reader.h"

#define ENTRY(X, ID, prefix, ...) [RUNTIME_##ID] = &prefix##_reader,

static const struct runtime_reader *const readers[RUNTIME_COUNT] = {RUNTIMES(ENTRY, )};

struct runtime_facts runtime_recognise(const struct unwind_source *source)
{
    for (uint32_t runtime = RUNTIME_NONE + 1; source->object && runtime < RUNTIME_COUNT;
         runtime++) {
        struct runtime_facts facts = {runtime};

        if (readers[runtime]->recognise(source, &facts))
            return facts;
    }
    return (struct runtime_facts){RUNTIME_NONE};
}

void runtime_decode(uint32_t runtime, struct cursor bytes, struct runtime_function *function)
{
    if (runtime != RUNTIME_NONE && runtime < RUNTIME_COUNT && readers[runtime]->decode)
        readers[runtime]->decode(bytes, function);
}

const struct stepper_reader *runtime_stepper_reader(uint32_t runtime)
{
    return runtime != RUNTIME_NONE && runtime < RUNTIME_COUNT ? readers[runtime]->stepper : NULL;
}

const struct task_reader *runtime_task_reader(uint32_t runtime)
{
    return runtime != RUNTIME_NONE && runtime < RUNTIME_COUNT ? readers[runtime]->tasks : NULL;
}

bool runtime_hides_inlined(const char *name)
{
    for (uint32_t runtime = RUNTIME_NONE + 1; runtime < RUNTIME_COUNT; runtime++) {
        for (const char *const *hidden = readers[runtime]->hidden_names; *hidden; hidden++) {
            if (strcmp(name, *hidden) == 0)
                return true;
        }
    }
    return false;
}

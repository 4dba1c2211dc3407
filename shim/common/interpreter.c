#include "shim/common/interpreter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/hash/mix.h"
#include "lib/runtime/python/versions.h"
#include "shim/common/memory.h"
#include "shim/common/modules.h"

/* More than _Py_DebugOffsets, and less than _PyRuntime in the versions that have that. */
#define DEBUG_OFFSETS_SPAN 1024

#define FREE_COUNTER_BITS 11

/* How a type begins, in words from its `ob_type`, in every version. */
enum {
    TYPE_NAME = 2,
    TYPE_DESTRUCTOR = 5
};

const struct interpreter *_Atomic interpreter;
_Atomic uint64_t interpreter_free_count;

static _Atomic uint64_t frees[1U << FREE_COUNTER_BITS];
static void (*destroy_code)(void *code);

_Atomic uint64_t *interpreter_frees_at(uint64_t code)
{
    return &frees[code * HASH_MULTIPLIER >> (64 - FREE_COUNTER_BITS)];
}

void interpreter_describe_caller(struct python_thread *thread)
{
    if (thread->id != pthread_self())
        *thread =
            (struct python_thread){pthread_self(), .is_first = syscall(SYS_gettid) == getpid()};
    thread->stack_pointer = (uintptr_t)__builtin_frame_address(0);
}

static void count_and_destroy_code(void *code)
{
    ++*interpreter_frees_at((uintptr_t)code);
    interpreter_free_count++;
    destroy_code(code);
}

bool interpreter_count_frees(const struct python_process *process)
{
    void **words = (void **)(process->code_type + process->layout.object_type);
    char *name = words[TYPE_NAME];

    if (!memory_is_readable((uintptr_t)name & -sizeof(name)) || strcmp(name, "code") != 0)
        return false;

    destroy_code = words[TYPE_DESTRUCTOR];
    __atomic_store_n(&words[TYPE_DESTRUCTOR], count_and_destroy_code, __ATOMIC_SEQ_CST);
    return true;
}

static uint32_t find_version(interpreter_lookup *look_up, void *library)
{
    const unsigned long *version = look_up(library, "Py_Version");
    const char *(*describe)(void) = look_up(library, "Py_GetVersion");

    if (version)
        return (uint32_t)*version;

    const char *text = describe ? describe() : "";
    if (strncmp(text, "3.", 2) != 0)
        return 0;
    return 3U << 24 | (uint32_t)strtoul(text + 2, NULL, 10) << 16 | 0xf0;
}

bool interpreter_describe(interpreter_lookup *look_up, void *library, struct interpreter *found)
{
    void *runtime = look_up(library, "_PyRuntime");
    bool is_free_threaded;

    if (!runtime)
        return false;

    found->process.runtime = (uintptr_t)runtime;
    found->process.code_type = (uintptr_t)look_up(library, "PyCode_Type");
    found->own_thread = look_up(library, "PyGILState_GetThisThreadState");
    found->is_alive = look_up(library, "Py_IsInitialized");
    return found->process.code_type && found->own_thread && found->is_alive &&
           python_layout_for(find_version(look_up, library),
                             cursor_over(runtime, DEBUG_OFFSETS_SPAN), &found->process.layout,
                             &is_free_threaded);
}

static void look_in(void *library)
{
    static struct interpreter found;

    if (interpreter_describe(dlsym, library, &found) && interpreter_count_frees(&found.process))
        interpreter = &found;
}

void interpreter_seek(void)
{
    char path[PATH_MAX];

    if (!interpreter)
        look_in(RTLD_DEFAULT);
    if (interpreter || !modules_find_path("libpython3.", path))
        return;

    /* A program that embeds it may have kept its symbols local. If it is found it stays loaded. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        look_in(library);
    if (library && !interpreter)
        dlclose(library);
}

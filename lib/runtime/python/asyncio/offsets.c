#include "lib/runtime/python/asyncio/offsets.h"

#include "lib/base/macros.h"
#include "lib/runtime/python/versions.h"

#define HEADER_SIZE_LIMIT 64

/* clang-format off */
static const struct version {
    /* Type objects, generators and tasks are given for a header of 16 bytes. */
    struct asyncio_offsets fixed;
    /* Which word of _Py_DebugOffsets gives each of these. 0 is none. */
    struct {
        uint8_t interpreter_modules, frame_locals, frame_stack_top, generator_state, generator_frame;
        uint8_t thread_loop;
    } words;
} versions[PYTHON_NEWEST_MINOR + 1] = {
    [11] = {{.interpreter_modules = 888, .thread_loop = 128, .type_shared_keys = 872,
             .generator_state = 75, .generator_frame = 80, .frame_locals = 72, .frame_stack_top = 64,
             .awaited_depth = 1, .state_yielded = -1, .state_awaiting = -1,
             .task_size = 176, .task_coroutine = 136}},
    [12] = {{.interpreter_modules = 944, .thread_loop = 112, .type_shared_keys = 880,
             .generator_state = 67, .generator_frame = 72, .frame_locals = 72, .frame_stack_top = 64,
             .awaited_depth = 1, .state_yielded = -1, .state_awaiting = -1,
             .task_size = 176, .task_coroutine = 136}},
    /* The running loop follows the PyThreadState, so that struct's size is its offset. */
    [13] = {{.type_shared_keys = 880, .values_first = 8,
             .generator_state = 67, .generator_frame = 72, .frame_stack_top = 64,
             .awaited_depth = 1, .state_yielded = -2, .state_awaiting = -1,
             .task_size = 144, .task_coroutine = 120},
            {11, 32, .thread_loop = 19}},
    [14] = {{.type_shared_keys = 880, .values_first = 8, .module_state = 16,
             .awaited_depth = 1, .state_yielded = -2, .state_awaiting = -1},
            {12, 35, 37, 86, 85}},
    [15] = {{.type_shared_keys = 888, .values_first = 8, .module_state = 8,
             .awaited_depth = 2, .state_yielded = 1, .state_awaiting = 2},
            {12, 43, 45, 102, 101}},
};
/* clang-format on */

/* Words of _AsyncioDebug. */
enum {
    WORD_TASK_SIZE = 0,
    WORD_TASK_FLAG = 3,
    WORD_TASK_COROUTINE = 5,
    WORD_TASK_NODE = 6,
    WORD_INTERPRETER_SIZE = 7,
    WORD_INTERPRETER_TASKS = 8,
    WORD_THREAD_SIZE = 9,
    WORD_THREAD_LOOP = 10,
    WORD_THREAD_TASKS = 12,
    WORD_COUNT,
};

/* Leaves the offset alone if this version does not describe it. */
static bool take_word(struct cursor runtime, size_t index, uint16_t *offset)
{
    struct cursor word = cursor_at(runtime, index * sizeof(uint64_t));
    uint64_t value = index ? cursor_u64(&word) : *offset;

    *offset = (uint16_t)value;
    return value > 0 && value <= UINT16_MAX;
}

bool asyncio_offsets_for(const struct python_layout *layout, struct cursor runtime,
                         struct asyncio_offsets *offsets)
{
    if (layout->minor_version < ASYNCIO_OLDEST_MINOR || layout->minor_version > PYTHON_NEWEST_MINOR)
        return false;

    const struct version *version = &versions[layout->minor_version];
    unsigned header_size = layout->object_type + sizeof(uint64_t);
    if (header_size < 16 || header_size > HEADER_SIZE_LIMIT)
        return false;

    /* Only a free-threaded build has a larger header, and it has no header for the collector. */
    uint16_t extra = (uint16_t)(header_size - 16);
    *offsets = version->fixed;
    offsets->header_size = (uint16_t)header_size;
    offsets->instance_dict = extra ? 8 : 24;
    offsets->type_shared_keys += extra;
    offsets->generator_state += extra;
    offsets->generator_frame += extra;
    if (offsets->task_size) {
        offsets->task_size += extra;
        offsets->task_coroutine += extra;
    }

    return take_word(runtime, version->words.interpreter_modules, &offsets->interpreter_modules) &&
           take_word(runtime, version->words.frame_locals, &offsets->frame_locals) &&
           take_word(runtime, version->words.frame_stack_top, &offsets->frame_stack_top) &&
           take_word(runtime, version->words.generator_state, &offsets->generator_state) &&
           take_word(runtime, version->words.generator_frame, &offsets->generator_frame) &&
           (!version->words.thread_loop ||
            take_word(runtime, version->words.thread_loop, &offsets->thread_loop));
}

bool asyncio_offsets_add_lists(struct asyncio_offsets *offsets, struct cursor description,
                               uint64_t task_size)
{
    uint64_t words[WORD_COUNT];

    cursor_read(&description, words, sizeof(words));
    if (description.failed || words[WORD_TASK_SIZE] != task_size || task_size < 16 ||
        task_size > ASYNCIO_TASK_SIZE_LIMIT || words[WORD_TASK_FLAG] >= task_size ||
        words[WORD_TASK_COROUTINE] > task_size - 8 || words[WORD_TASK_NODE] > task_size - 16 ||
        words[WORD_INTERPRETER_TASKS] >=
            MINIMUM(words[WORD_INTERPRETER_SIZE], (uint64_t)UINT16_MAX) ||
        words[WORD_THREAD_LOOP] >= words[WORD_THREAD_SIZE] ||
        words[WORD_THREAD_TASKS] >= MINIMUM(words[WORD_THREAD_SIZE], (uint64_t)UINT16_MAX))
        return false;

    offsets->task_size = (uint16_t)task_size;
    offsets->task_flag = (uint16_t)words[WORD_TASK_FLAG];
    offsets->task_coroutine = (uint16_t)words[WORD_TASK_COROUTINE];
    offsets->task_node = (uint16_t)words[WORD_TASK_NODE];
    offsets->interpreter_tasks = (uint16_t)words[WORD_INTERPRETER_TASKS];
    offsets->thread_loop = (uint16_t)words[WORD_THREAD_LOOP];
    offsets->thread_tasks = (uint16_t)words[WORD_THREAD_TASKS];
    return true;
}

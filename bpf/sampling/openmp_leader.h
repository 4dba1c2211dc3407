/*
 * Finds an OpenMP worker's leader: the thread that began the outermost region that it works for.
 *
 * Both runtimes may be stripped, so this starts from the argument with which the runtime created
 * the worker. glibc keeps that in the thread's control block, just after the start function.
 */
#pragma once

#include "bpf/openmp_abi.h"
#include "bpf/user_word.h"

/* glibc's control block is larger, but has had the start function in this part since 2.17. */
#define CONTROL_BLOCK_OFFSET 0x400
#define CONTROL_BLOCK_WORDS 96
/* The most that is read at once from either side of a thread pointer. */
#define THREAD_MEMORY_WORDS 512

/* Offsets in LLVM's kmp_info and kmp_root. Older versions have one more member before the last. */
#define LLVM_THREAD_ID 24
#define LLVM_THREAD_ROOT 72
#define LLVM_ROOT_THREAD 24

#define OPENMP_NESTING_LIMIT 4
#define OPENMP_THREAD_LIMIT 4096
#define KNOWN_LEADER_LIMIT 4096

/* The kernel maps nothing else this close to the main thread's stack. */
#define MAIN_STACK_REACH (128ULL << 20)
/* An address further below a control block may be on a fiber's stack, whose thread is not known. */
#define THREAD_STACK_REACH (8ULL << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___openmp {
    struct list_head___openmp *next;
};

struct signal_struct___openmp {
    struct list_head___openmp thread_head;
};

struct task_struct___openmp {
    void *stack;
    struct list_head___openmp thread_node;
    struct signal_struct___openmp *signal;
};

#pragma clang attribute pop

/* The task is a plain number to the verifier, and may have been freed. */
struct found_thread {
    uint64_t task;
    uint64_t pointer;
};

struct leader_key {
    uint64_t process;
    uint64_t address;
};

/* Where a runtime keeps the arguments of one leader's regions. */
struct argument_source {
    /* An enum openmp_code. */
    uint64_t code;
    uint64_t place;
    /* Of the leader's stack. */
    uint64_t stack_bottom;
    uint64_t stack_top;
};

struct leader_search {
    /* In the stack or at the control block of the thread that is sought. */
    struct leader_key key;
    struct found_thread found;

    /* The list of the process's threads, and the next of them. */
    uint64_t head;
    uint64_t node;

    /* How the runtime started a thread. */
    uint64_t code;
    uint64_t argument;
    uint64_t words[THREAD_MEMORY_WORDS];

    /* For openmp_argument.h. The team is LLVM's. */
    uint64_t outermost_team;
    struct argument_source source;
    uint64_t function;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, OPENMP_PROCESS_LIMIT);
    __type(key, uint32_t);
    __type(value, struct openmp_process);
} openmp_processes SEC(".maps");

/* It only saves a search of the threads. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, KNOWN_LEADER_LIMIT);
    __type(key, struct leader_key);
    __type(value, struct found_thread);
} known_leaders SEC(".maps");

struct openmp_scratch {
    /* A copy, since the collector may replace the map's. */
    struct openmp_process process;
    struct leader_search search;
    /* The leader's count of switches when it was found off its CPU. */
    uint64_t switches;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct openmp_scratch);
} openmp_scratch SEC(".maps");

static __always_inline struct openmp_scratch *find_openmp_scratch(void)
{
    uint32_t zero = 0;

    return bpf_map_lookup_elem(&openmp_scratch, &zero);
}

/* Global, so that the verifier checks it once. */
__noinline uint64_t classify_openmp_code(uint64_t address)
{
    struct openmp_scratch *scratch = find_openmp_scratch();

    return scratch ? openmp_code_at(&scratch->process, address) : OPENMP_CODE_OTHER;
}

static __always_inline bool read_control_block(struct leader_search *search, uint64_t pointer)
{
    return !bpf_probe_read_user(search->words, CONTROL_BLOCK_WORDS * ARCH_WORD,
                                (void *)(pointer + CONTROL_BLOCK_OFFSET));
}

static long seek_start_function(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    const uint64_t *words = &search->words[at_most(index, CONTROL_BLOCK_WORDS - 2)];

    /* Most of the block is zeros. */
    search->code = words[0] ? classify_openmp_code(words[0]) : OPENMP_CODE_OTHER;
    search->argument = words[1];
    return openmp_is_runtime(search->code);
}

/* Returns whether a runtime created the thread with this pointer, and sets `code` and `argument`.
 */
__noinline int read_thread_start(uint64_t pointer)
{
    struct openmp_scratch *scratch = find_openmp_scratch();
    struct leader_search *search = scratch ? &scratch->search : NULL;

    if (!search || !read_control_block(search, pointer))
        return 0;

    bpf_loop(CONTROL_BLOCK_WORDS - 1, seek_start_function, &search, 0);
    return openmp_is_runtime(scratch->search.code);
}

static long weigh_thread(uint32_t iteration, struct leader_search **context)
{
    struct leader_search *search = *context;
    uint64_t address = search->key.address;
    const struct list_head___openmp *node = (const void *)search->node;

    search->node = (uint64_t)BPF_CORE_READ(node, next);
    if (!search->node || search->node == search->head)
        return 1;

    uint64_t task = search->node - bpf_core_field_offset(struct task_struct___openmp, thread_node);
    uint64_t pointer = arch_read_thread_pointer(task);

    if (pointer - address < search->found.pointer - address)
        search->found = (struct found_thread){task, pointer};
    return pointer == address;
}

static __always_inline bool is_still_there(const struct found_thread *thread, int process)
{
    struct task_struct *task = (struct task_struct *)thread->task;

    return task && BPF_CORE_READ(task, tgid) == process && !BPF_CORE_READ(task, exit_state) &&
           arch_read_thread_pointer(thread->task) == thread->pointer;
}

/* Sets `found` to the thread that has an address in its stack, or as its pointer. */
__noinline int find_thread_at(uint64_t address)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (!scratch)
        return 0;

    struct leader_search *search = &scratch->search;
    search->key = (struct leader_key){(uint64_t)task->group_leader, address};
    search->found = (struct found_thread){(uint64_t)task->group_leader,
                                          arch_thread_pointer(task->group_leader)};
    if (address == search->found.pointer || task->mm->start_stack - address < MAIN_STACK_REACH)
        return 1;

    const struct found_thread *known = bpf_map_lookup_elem(&known_leaders, &search->key);
    if (known) {
        search->found = *known;
        if (is_still_there(&search->found, task->tgid))
            return 1;
    }

    search->head = (uint64_t)BPF_CORE_READ((struct task_struct___openmp *)task, signal) +
                   bpf_core_field_offset(struct signal_struct___openmp, thread_head);
    search->node = search->head;
    search->found = (struct found_thread){0, address + THREAD_STACK_REACH};
    if (bpf_loop(OPENMP_THREAD_LIMIT, weigh_thread, &search, 0) == OPENMP_THREAD_LIMIT &&
        scratch->search.found.pointer != address)
        return 0;
    if (!is_still_there(&scratch->search.found, task->tgid))
        return 0;

    bpf_map_update_elem(&known_leaders, &scratch->search.key, &scratch->search.found, BPF_ANY);
    return 1;
}

/*
 * LLVM's argument is the worker's kmp_info. That names a root, which names the leader's kmp_info.
 * Each must point back, so another layout gives 0.
 */
static __noinline uint64_t read_llvm_leader(struct leader_search *search)
{
    uint64_t worker = search->argument;
    uint64_t root = read_user_word(worker + LLVM_THREAD_ROOT);
    if (!root || read_user_word(worker + LLVM_THREAD_ID) != search->found.pointer)
        return 0;

    for (uint64_t place = LLVM_ROOT_THREAD; place <= LLVM_ROOT_THREAD + ARCH_WORD;
         place += ARCH_WORD) {
        uint64_t leader = read_user_word(root + place);

        search->outermost_team = read_user_word(root + place - ARCH_WORD);
        if (read_user_word(leader + LLVM_THREAD_ROOT) == root)
            return read_user_word(leader + LLVM_THREAD_ID);
    }
    return 0;
}

/*
 * Sets `found` to the current thread's leader. GNU's argument lies on the stack of the thread that
 * created the worker, which only ever works for that thread. In a nested region, that is a worker
 * too.
 */
__noinline int find_leader(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (!scratch)
        return 0;

    struct leader_search *search = &scratch->search;
    search->found = (struct found_thread){(uint64_t)task, arch_thread_pointer(task)};
    for (int level = 0; level <= OPENMP_NESTING_LIMIT; level++) {
        if (search->found.task == (uint64_t)task->group_leader ||
            !read_thread_start(search->found.pointer))
            return level > 0;

        uint64_t address =
            search->code == OPENMP_CODE_LLVM ? read_llvm_leader(search) : search->argument;
        if (!address || !find_thread_at(address))
            return 0;
    }
    return 0;
}

#include "tests/unit/support/tracee.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/proc/maps.h"
#include "tests/unit/support/test.h"

static void copy_out(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)address, size};

    assert_int_equal(process_vm_readv(tracee->pid, &local, 1, &remote, 1, 0), size);
}

uint64_t tracee_read(const struct tracee *tracee, uint64_t address)
{
    uint64_t value = 0;

    copy_out(tracee, address, &value, sizeof(value));
    return value;
}

static int open_mapping(const struct tracee *tracee, const struct maps_entry *entry)
{
    if (entry->name[0] == '/')
        return open(entry->name, O_RDONLY | O_CLOEXEC);

    AUTO_FREE void *image = memory_zeroed(1, entry->end - entry->begin);
    copy_out(tracee, entry->begin, image, entry->end - entry->begin);
    return file_create_sealed("vdso", image, entry->end - entry->begin);
}

static void read_modules(struct tracee *tracee)
{
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;

    assert_int_equal(maps_reader_init(&maps, (uint32_t)tracee->pid), 0);
    while (maps_next(&maps, &entry)) {
        if (strcmp(entry.name, "[stack]") == 0)
            tracee->stack_top = entry.end;
        if (!entry.is_executable || strcmp(entry.name, "[vsyscall]") == 0)
            continue;

        struct tracee_module *module = NEW(struct tracee_module);
        AUTO_CLOSE int descriptor = open_mapping(tracee, &entry);
        *module = (struct tracee_module){entry.begin, entry.end, entry.begin - entry.offset};
        assert_int_equal(object_open(descriptor, &module->object), 0);
        unwind_source_init(&module->source, module->object);
        vector_push(&tracee->modules, module);
    }
}

static siginfo_t resume(struct tracee *tracee, enum __ptrace_request how)
{
    siginfo_t signal = {0};
    int status;

    assert_int_equal(ptrace(how, tracee->pid, NULL, (void *)(intptr_t)tracee->pending_signal), 0);
    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    assert_true(WIFSTOPPED(status));
    ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &signal);
    ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->registers);
    tracee->pending_signal = signal.si_signo == SIGTRAP ? 0 : signal.si_signo;
    return signal;
}

void tracee_start(struct tracee *tracee, const char *program)
{
    *tracee = (struct tracee){.pid = fork()};
    if (tracee->pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(program, program, NULL);
        _exit(127);
    }

    assert_int_equal(waitpid(tracee->pid, NULL, 0), tracee->pid);
    ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, (void *)PTRACE_O_EXITKILL);
    resume(tracee, PTRACE_CONT);
    read_modules(tracee);
}

void tracee_finish(struct tracee *tracee)
{
    kill(tracee->pid, SIGKILL);
    waitpid(tracee->pid, NULL, 0);

    vector_for_each(&tracee->modules, entry) {
        struct tracee_module *module = *entry;

        unwind_source_deinit(&module->source);
        object_close(module->object);
        free(module);
    }
    vector_deinit(&tracee->modules);
}

bool tracee_step(struct tracee *tracee)
{
    siginfo_t signal = resume(tracee, PTRACE_SINGLESTEP);

    return signal.si_signo != SIGTRAP || signal.si_code != SI_TKILL;
}

static enum unwind_status locate(void *context, uint64_t address, struct code_location *location)
{
    const struct tracee *tracee = context;

    vector_for_each(&tracee->modules, entry) {
        struct tracee_module *module = *entry;
        if (address < module->begin || address >= module->end)
            continue;

        location->offset = address - module->bias;
        location->is_code = true;
        location->rule = *chunk_rule_at(
            &unwind_source_chunk(&module->source, location->offset)->chunk, location->offset);
        location->source = &module->source;
        return UNWIND_CONTINUE;
    }
    return UNWIND_NEED_MAPPING;
}

struct unwind_rule tracee_rule_at(struct tracee *tracee, uint64_t address)
{
    struct code_location location = {0};

    locate(tracee, address, &location);
    return location.rule;
}

enum unwind_status tracee_walk(struct tracee *tracee, struct frame_list *frames)
{
    struct unwind_state state;
    struct pt_regs registers;

    /* user_regs_struct begins with the same members. */
    memcpy(&registers, &tracee->registers, sizeof(registers));
    unwind_state_start(&state, arch_load_registers(&registers, state.registers));

    uint64_t bottom = (registers.rsp - ARCH_RED_ZONE) & ~(ARCH_PAGE_SIZE - 1);
    size_t size = tracee->stack_top - bottom;
    AUTO_FREE void *stack = memory_resize(NULL, size, 1);
    copy_out(tracee, bottom, stack, size);

    struct stack_snapshot snapshot = {bottom, cursor_over(stack, size), UINT64_MAX};
    struct code_locator locator = {locate, tracee};
    return recovery_walk(&snapshot, &locator, &state, UNWIND_FRAME_LIMIT, frames);
}

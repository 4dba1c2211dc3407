/* filter SECONDS NAME...: loads a BPF program by each name in turn, and keeps running it. */
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define LENGTH 2000

static int load(const char *name)
{
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    union bpf_attr program = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
        .insn_cnt = LENGTH,
        .insns = (uintptr_t)code,
        .license = (uintptr_t) "Dual BSD/GPL",
    };

    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 1000003};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    memcpy(program.prog_name, name, strnlen(name, sizeof(program.prog_name) - 1));
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
}

int main(int count, char **arguments)
{
    static char packet[64];

    for (int i = 2; i < count; i++) {
        union bpf_attr run;

        memset(&run, 0, sizeof(run));
        run.test.prog_fd = (uint32_t)load(arguments[i]);
        run.test.data_in = (uintptr_t)packet;
        run.test.data_size_in = sizeof(packet);
        run.test.repeat = 1000;

        for (double end = thread_seconds() + number_argument(count, arguments, 1, 1);
             thread_seconds() < end;) {
            if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
                return 1;
        }
        close((int)run.test.prog_fd);
    }
    return 0;
}

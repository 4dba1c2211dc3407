#include "daemon/collector/kernel/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bpf/abi.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/ipc/privilege.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

static bool can_sample(void)
{
    bool can_load =
        privilege_has(CAP_SYS_ADMIN) || (privilege_has(CAP_BPF) && privilege_has(CAP_PERFMON));

    return can_load && privilege_has(CAP_SYS_PTRACE);
}

static bool is_own_proc(void)
{
    char self[16] = {0};

    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static bool has_shifted_clock(void)
{
    AUTO_BUFFER struct buffer offsets = {0};

    /* Its first line is "monotonic SECONDS NANOSECONDS". */
    file_read(&offsets, 4096, "/proc/self/timens_offsets");
    const char *text = buffer_text(&offsets);
    return strcspn(text, "123456789") < strcspn(text, "\n");
}

int host_check(void)
{
    if (!can_sample())
        return log_error(-EPERM, "profiling needs root, to load BPF programs and read other "
                                 "processes' mappings; run it with sudo");
    if (access(KERNEL_BTF, R_OK))
        return log_error(
            -ENOTSUP,
            "this kernel has no BTF (" KERNEL_BTF
            " is missing); mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
    if (!is_own_proc() || host_pid_namespace() == 0)
        return log_error(-EINVAL, "/proc belongs to another PID namespace; mount a new /proc, as "
                                  "'unshare --mount-proc' does");
    if (has_shifted_clock())
        return log_error(-EINVAL, "this time namespace shifts the monotonic clock away from the "
                                  "kernel's; run outside it");
    return 0;
}

uint32_t host_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) ? 0 : (uint32_t)status.st_ino;
}

uint64_t host_raise_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

void host_reserve_descriptors(uint64_t count)
{
    uint64_t last = MINIMUM(count, host_raise_descriptor_limit()) - 1;
    int copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)last);

    cleanup_descriptor(&copy);
}

uint32_t host_kernel_frame_limit(void)
{
    AUTO_BUFFER struct buffer text = {0};

    if (file_read(&text, 64, "/proc/sys/kernel/perf_event_max_stack"))
        return KERNEL_FRAME_LIMIT;
    return (uint32_t)MINIMUM(strtoul(buffer_text(&text), NULL, 10),
                             (unsigned long)KERNEL_FRAME_LIMIT);
}

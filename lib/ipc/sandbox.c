#include "lib/ipc/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/ipc/privilege.h"

static const int plain_calls[] = {
    SCMP_SYS(read),           SCMP_SYS(pread64),      SCMP_SYS(lseek),
    SCMP_SYS(write),          SCMP_SYS(close),        SCMP_SYS(fstat),
    SCMP_SYS(recvmsg),        SCMP_SYS(sendmsg),      SCMP_SYS(poll),
    SCMP_SYS(memfd_create),   SCMP_SYS(brk),          SCMP_SYS(munmap),
    SCMP_SYS(mremap),         SCMP_SYS(madvise),      SCMP_SYS(futex),
    SCMP_SYS(alarm),          SCMP_SYS(getpid),       SCMP_SYS(gettid),
    SCMP_SYS(getrandom),      SCMP_SYS(sysinfo),      SCMP_SYS(clock_gettime),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(exit_group),     SCMP_SYS(fstatfs),
};

static int allow_calls(scmp_filter_ctx filter)
{
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } limited_calls[] = {
        {SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(newfstatat), SCMP_A3_32(SCMP_CMP_EQ, AT_EMPTY_PATH)},
        {SCMP_SYS(fcntl), SCMP_A1_32(SCMP_CMP_EQ, F_GETFD)},
        {SCMP_SYS(fcntl), SCMP_A1_32(SCMP_CMP_EQ, F_GET_SEALS)},
        {SCMP_SYS(fcntl), SCMP_A1_32(SCMP_CMP_EQ, F_ADD_SEALS)},
        {SCMP_SYS(tgkill), SCMP_A0_32(SCMP_CMP_EQ, (uint32_t)getpid())},
    };
    int error = 0;

    for (size_t i = 0; !error && i < ARRAY_SIZE(plain_calls); i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    for (size_t i = 0; !error && i < ARRAY_SIZE(limited_calls); i++)
        error = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited_calls[i].call, 1,
                                       &limited_calls[i].condition);
    return error;
}

static int load_filter(void)
{
    /* Refused rather than killed, since libdw tries to open files by path and copes if it cannot.
     */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EACCES));
    if (!filter)
        return -ENOMEM;

    int error = allow_calls(filter);
    if (!error)
        error = seccomp_load(filter);
    seccomp_release(filter);
    return error;
}

static int lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit))
        return -errno;

    limit.rlim_cur = limit.rlim_max = MINIMUM(limit.rlim_max, value);
    return setrlimit(resource, &limit) ? -errno : 0;
}

int sandbox_enter(uint64_t memory_limit)
{
    /* RLIMIT_DATA leaves out read-only mappings, so the size of a file does not count. */
    int error = lower_limit(RLIMIT_DATA, memory_limit);

    if (!error)
        error = lower_limit(RLIMIT_CORE, 0);
    /* First as well as last: in between, a front end of the same user could attach to us. */
    if (!error && prctl(PR_SET_DUMPABLE, 0))
        error = -errno;
    if (!error && (geteuid() == 0 || privilege_has(CAP_SETUID)))
        error = privilege_become(ACCOUNT_NOBODY, false);
    if (!error)
        error = privilege_keep_only(NULL, 0);
    if (error)
        return error;

    /* Others who run as nobody must not read the stacks that pass through here. */
    if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL))
        return -errno;
    return load_filter();
}

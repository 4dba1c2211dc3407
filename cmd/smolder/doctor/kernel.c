/* What the kernel has, and what it lets this process do. */
#include <mntent.h>
#include <string.h>
#include <sys/utsname.h>

#include "cmd/smolder/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/event/host.h"
#include "lib/ipc/privilege.h"
#include "lib/proc/kernel_text.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define LOCKDOWN "/sys/kernel/security/lockdown"

static long read_sysctl(const char *name)
{
    AUTO_BUFFER struct buffer text = {0};

    file_read(&text, 64, "/proc/sys/kernel/%s", name);
    return strtol(buffer_text(&text), NULL, 10);
}

/* Distributions backport BPF, so an old number alone is no failure: the trial decides. */
static void check_release(struct findings *findings)
{
    struct utsname system;

    uname(&system);
    if (strverscmp(system.release, "6.1") >= 0)
        findings_add(findings, "kernel", VERDICT_OK, NULL, "Linux %s", system.release);
    else
        findings_add(findings, "kernel", VERDICT_LIMITED, "if sampling fails, boot 6.1 or later",
                     "Linux %s is older than any that smolder is tested on", system.release);
}

static void check_btf(struct findings *findings)
{
    if (access(KERNEL_BTF, R_OK) == 0)
        findings_add(findings, "btf", VERDICT_OK, NULL, KERNEL_BTF);
    else
        findings_add(findings, "btf", VERDICT_FAILED,
                     "mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y",
                     "cannot read " KERNEL_BTF ": %m");
}

static void check_capabilities(struct findings *findings)
{
    bool is_administrator = privilege_has(CAP_SYS_ADMIN);
    const struct {
        const char *name;
        bool is_held;
    } needs[] = {
        {"CAP_SYS_ADMIN",
         is_administrator || (privilege_has(CAP_BPF) && privilege_has(CAP_PERFMON) &&
                              privilege_has(CAP_CHECKPOINT_RESTORE))},
        {"CAP_SYS_PTRACE", privilege_has(CAP_SYS_PTRACE)},
        {"CAP_DAC_READ_SEARCH",
         privilege_has(CAP_DAC_READ_SEARCH) || privilege_has(CAP_DAC_OVERRIDE)},
    };
    AUTO_BUFFER struct buffer missing = {0};

    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        if (!needs[i].is_held)
            buffer_format(&missing, "%s%s", missing.count > 0 ? ", " : "", needs[i].name);
    }

    if (missing.count == 0)
        findings_add(findings, "capabilities", VERDICT_OK, NULL,
                     "sufficient to load BPF programs and read every process");
    else
        findings_add(findings, "capabilities", VERDICT_FAILED,
                     "run smolder with sudo; in a container, add those capabilities",
                     "this process lacks %s", buffer_text(&missing));
}

static void check_lockdown(struct findings *findings)
{
    AUTO_BUFFER struct buffer modes = {0};

    if (file_read(&modes, 256, LOCKDOWN))
        findings_add(findings, "lockdown", VERDICT_ABSENT, NULL,
                     "not built in, or securityfs is not mounted");
    else if (strstr(buffer_text(&modes), "[confidentiality]"))
        findings_add(findings, "lockdown", VERDICT_FAILED, "boot with lockdown=integrity",
                     "confidentiality mode, in which BPF may not read kernel memory");
    else
        findings_add(findings, "lockdown", VERDICT_OK, NULL, "%s",
                     strstr(buffer_text(&modes), "[none]") ? "none" : "integrity");
}

/* Returns whether they can be opened. */
static bool check_perf_events(struct findings *findings)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .disabled = 1};
    AUTO_CLOSE int event = event_open(&attributes, 0);
    long level = read_sysctl("perf_event_paranoid");
    const char *remedy = "boot a kernel built with CONFIG_PERF_EVENTS=y, and allow perf_event_open";

    if (event == -EACCES || event == -EPERM)
        remedy = level > 2 ? "run with CAP_SYS_ADMIN, or set the sysctl "
                             "kernel.perf_event_paranoid to 2 and run with CAP_PERFMON"
                           : "run with CAP_PERFMON, outside any user namespace, and allow "
                             "perf_event_open in any seccomp filter";

    if (event >= 0)
        findings_add(findings, "perf events", VERDICT_OK, NULL, "perf_event_paranoid is %ld",
                     level);
    else
        findings_add(findings, "perf events", VERDICT_FAILED, remedy,
                     "%s; perf_event_paranoid is %ld", strerror(-event), level);
    return event >= 0;
}

static void check_counters(struct findings *findings, bool has_events)
{
    struct event cycles = {.type = PERF_TYPE_HARDWARE, .config = {PERF_COUNT_HW_CPU_CYCLES}};
    const char *remedy = "for events such as cycles, have the hypervisor pass the PMU through";
    bool can_count = event_probe(&cycles) == 0;

    cycles.is_sampled = true;
    if (event_probe(&cycles) == 0)
        findings_add(findings, "pmu", VERDICT_OK, NULL, "hardware events can be sampled");
    else if (can_count)
        findings_add(findings, "pmu", VERDICT_LIMITED, remedy,
                     "hardware events can be counted, but not sampled");
    else if (has_events)
        findings_add(findings, "pmu", VERDICT_ABSENT, remedy,
                     "no hardware counters; time profiles and software events work without them");
    else
        findings_add(findings, "pmu", VERDICT_ABSENT, NULL,
                     "not checked, because perf events cannot be opened");
}

static void check_symbols(struct findings *findings)
{
    if (kernel_text_find()) {
        findings_add(findings, "kernel symbols", VERDICT_OK, NULL, "/proc/kallsyms");
        return;
    }

    findings_add(findings, "kernel symbols", VERDICT_LIMITED,
                 read_sysctl("kptr_restrict") > 1
                     ? "set the sysctl kernel.kptr_restrict to 1"
                     : "run with CAP_SYSLOG, and with nothing mounted over /proc/kallsyms",
                 "hidden, so kernel time is shown as [kernel]");
}

static void check_cgroups(struct findings *findings)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const struct mntent *mount = NULL;

    while (mounts && (mount = getmntent(mounts)) && strcmp(mount->mnt_type, "cgroup2") != 0)
        continue;

    if (mount)
        findings_add(findings, "cgroup v2", VERDICT_OK, NULL, "%s", mount->mnt_dir);
    else
        findings_add(findings, "cgroup v2", VERDICT_LIMITED,
                     "mount cgroup2, or boot with systemd.unified_cgroup_hierarchy=1",
                     "not mounted, so --cgroup cannot be used");
    if (mounts)
        endmntent(mounts);
}

void doctor_check_kernel(struct findings *findings)
{
    check_release(findings);
    check_btf(findings);
    check_capabilities(findings);
    check_lockdown(findings);
    check_counters(findings, check_perf_events(findings));
    check_symbols(findings);
    check_cgroups(findings);
}

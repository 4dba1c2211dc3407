#include "lib/profile/waits/origin.h"

#include "lib/base/text.h"
#include "lib/profile/runtimes.h"
#include "lib/profile/waits/pattern.h"

#define SCHEDULER_FUNCTIONS \
    "schedule*|__schedule*|io_schedule*|preempt_schedule*|__cond_resched*|context_switch*|" \
    "finish_task_switch*|__switch_to*|try_to_wake_up*|ttwu_*|wake_up_*|__wake_up*|" \
    "*_wake_function|irqentry_*|irq_exit*|__irq_exit*|task_work_run*|*exit_to_user_mode*|" \
    "resume_user_mode_work*|throttle_cfs_rq_work*|entry_SYSCALL*|do_syscall_*|x64_sys_call|" \
    "asm_*|sysvec_*|__sysvec_*|ret_from_fork*|bpf_prog_*|bpf_trace_run*|__bpf_trace_*|" \
    "__traceiter_*"

#define SYSTEM_MODULES \
    "libc.so*|libc-*|libpthread*|librt.so*|librt-*|libm.so*|libm-*|ld-musl*|ld-linux*|" \
    "libstdc++*|libc++*|libgcc_s*|[vdso]"
#define PACKAGE_DIRECTORIES "/usr/lib*|/lib*|*-packages/*|*/gems/*|*/node_modules/*"

#define NATIVE_STANDARD_FUNCTIONS \
    "runtime.*|internal/*|std::*|<std::*|core::*|<core::*|alloc::*|<alloc::*|__gnu_cxx::*|" \
    "__gthread_*|void std::*|__rust_*"
#define NATIVE_STANDARD_FILES "/usr/include/*|*/include/c++/*|/rustc/*"
/* The last two are how all of PostgreSQL waits. */
#define NATIVE_PACKAGE_FUNCTIONS "tokio::*|<tokio::*|boost::*|WaitEventSetWait*|WaitLatch*"
#define NATIVE_PACKAGE_FILES "*/pkg/mod/*|*@v*|*/vendor/*|vendor/*|*/.cargo/registry/*"

/* The path of Go's own sources says nothing after -trimpath, so its packages are listed. */
#define GO_FILES "*.go|*.s"
#define GO_STANDARD_FUNCTIONS \
    "bufio.*|bytes.*|compress/*|context.*|crypto/*|database/sql*|encoding/*|fmt.*|html/*|io.*|" \
    "io/*|iter.*|log.*|log/*|mime/*|net.*|net/*|os.*|os/*|reflect.*|regexp.*|runtime/*|slices.*|" \
    "sort.*|strconv.*|strings.*|sync.*|sync/*|syscall.*|testing.*|text/*|time.*|unique.*|" \
    "*.gowrap*"

/* A JVM does not say where a class came from, so its package has to. */
#define JAVA_STANDARD_FUNCTIONS "java.*|javax.*|jdk.*|sun.*|com.sun.*|*$$Lambda*"
#define JAVA_PACKAGE_FUNCTIONS \
    "jakarta.*|kotlin.*|kotlinx.*|scala.*|clojure.*|groovy.*|akka.*|reactor.*|okhttp3.*|okio.*|" \
    "org.apache.*|org.springframework.*|org.eclipse.*|org.hibernate.*|org.jboss.*|org.xnio.*|" \
    "org.glassfish.*|org.postgresql.*|org.slf4j.*|io.netty.*|io.grpc.*|io.vertx.*|io.undertow.*|" \
    "io.lettuce.*|com.google.common.*|com.fasterxml.*|com.mysql.*|com.mongodb.*|com.zaxxer.*|" \
    "ch.qos.logback.*|redis.clients.*"

#define PACKAGE_FILES \
    "*/site-packages/*|*/dist-packages/*|*/gems/*|*/vendor_ruby/*|*/node_modules/*|" \
    "/usr/share/nodejs/*|*/vendor/*|/usr/share/php/*"
/* A function that is written in C has no file. */
#define STANDARD_FILES "|*/lib/python3*|*/lib64/python3*|<frozen *|*/lib/ruby/*|<internal:*|node:*"

enum code_origin origin_of_module(const char *path)
{
    const char *file = text_base_name(path);

    if (pattern_matches(SYSTEM_MODULES, file))
        return ORIGIN_SYSTEM;
    if (runtime_terms_by_file(file))
        return ORIGIN_NATIVE_STANDARD;
    return strstr(file, ".so") && pattern_matches(PACKAGE_DIRECTORIES, path) ? ORIGIN_NATIVE_PACKAGE
                                                                             : ORIGIN_NATIVE_OWN;
}

enum code_origin origin_of_native_function(const char *name, const char *file)
{
    if (pattern_matches_function("_start|__libc_start*|start_thread|clone|clone3", name))
        return ORIGIN_SYSTEM;
    if (pattern_matches(NATIVE_STANDARD_FUNCTIONS, name) ||
        pattern_matches(NATIVE_STANDARD_FILES, file) ||
        (pattern_matches(GO_FILES, file) && pattern_matches(GO_STANDARD_FUNCTIONS, name)))
        return ORIGIN_NATIVE_STANDARD;
    if (pattern_matches(NATIVE_PACKAGE_FUNCTIONS, name) ||
        pattern_matches(NATIVE_PACKAGE_FILES, file))
        return ORIGIN_NATIVE_PACKAGE;
    return ORIGIN_NATIVE_OWN;
}

/* Such as /usr/bin/gunicorn, which only calls its package. */
static bool is_launcher(const char *name, const char *file)
{
    const char *base = text_base_name(file);

    return pattern_matches_function(TOP_LEVEL_FUNCTIONS, name) && base - file >= 4 &&
           text_starts_with(base - 4, "bin/") && !strchr(base, '.');
}

enum code_origin origin_of_managed_function(const char *module, const char *name, const char *file)
{
    if (text_starts_with(name, NAME_UNKNOWN_FUNCTION_PREFIX))
        return ORIGIN_PACKAGE;
    if (strcmp(module, runtime_terms[RUNTIME_TERMS_JAVA].module) == 0) {
        if (pattern_matches(JAVA_STANDARD_FUNCTIONS, name))
            return ORIGIN_STANDARD;
        return pattern_matches(JAVA_PACKAGE_FUNCTIONS, name) ? ORIGIN_PACKAGE : ORIGIN_OWN;
    }

    if (pattern_matches(PACKAGE_FILES, file) || is_launcher(name, file))
        return ORIGIN_PACKAGE;
    return pattern_matches(STANDARD_FILES, file) ? ORIGIN_STANDARD : ORIGIN_OWN;
}

enum code_origin origin_of_kernel_function(const char *name)
{
    return pattern_matches_function(SCHEDULER_FUNCTIONS, name) ? ORIGIN_SCHEDULER : ORIGIN_KERNEL;
}

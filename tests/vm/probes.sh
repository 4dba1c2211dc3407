#!/bin/sh
# The scenario for test_probes.py.

export SMOLDER_BPF_LOG=1

# It makes the same calls as the targets, and is none.
while :; do cat /outsider 2>/dev/null; sleep 0.2; done &
outsider=$!

mount -t bpf bpf /sys/fs/bpf
pinned_filter /sys/fs/bpf/filter /probed_filter.o

cat >/tmp/list <<'END'
kspan:do_sys_openat2 (arg:dfd, arg:filename, arg:ret)
k:do_sys_openat2 (arg:1:str/name(path), stack) | name:entered |
kret:do_sys_openat2 (arg:*, stack) | name:returned |
kspan:ksys_read (arg:count)
kspan:hrtimer_nanosleep
tp:syscalls:sys_enter_openat (arg:*, stack)
raw_tp:sched_process_exec (arg:old_pid)
bpfspan:filter_packets_by_length (arg:ret, stack)
bpf:filter_packets_by_length:weigh (arg:*) | name:weigh |
u:parse (arg:0:str, path:probed)
u:tiny (path:probed)
uspan:pick (arg:0, arg:ret, path:probed)
usdt:app:forms (arg:1, arg:2, path:probed)
END

# Emulated, the unwinder may not keep up with a process's first hits, so `arguments` is run twice.
record_all() {
    smolder trace record -o "$1.trace" -F 199 --probe @/tmp/list -- "$2" -c "
        usleep 300000
        (echo arguments shapes; sleep 4; echo arguments) | probed
        taskset 1 probed generations
        dd if=/dev/zero of=/dev/null bs=4M count=40
        grep -c take_hotspot_step /proc/kallsyms >$1.steppers
        pinned_filter /sys/fs/bpf/filter" 2>"$1.log"
    echo $? >"$1.status"
}

# For a program named java, the probes' twins are loaded first, and they handle every hit.
cp /bin/busybox /tmp/java
ln -s java /tmp/sh
record_all first sh
record_all twins /tmp/sh

smolder trace record -o elders.trace -F 19 --probe 'u:tiny (path:probed)' -- \
    taskset 1 probed elders 2>elders.log || echo "elders: $?" >>failures

kill $outsider
mount -t tracefs tracefs /sys/kernel/tracing
cat /sys/kernel/tracing/uprobe_events /sys/kernel/tracing/kprobe_events >left

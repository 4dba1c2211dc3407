#!/bin/sh
# The scenario for test_probes.py.

export SMOLDER_BPF_LOG=1

# trace NAME ARGUMENT...
trace() {
    name=$1
    shift
    smolder trace record -o "$name.trace" "$@" >"$name.out" 2>"$name.log"
    echo $? >"$name.status"
}

# It makes the same calls as the targets, and is none.
while :; do cat /outsider 2>/dev/null; sleep 0.2; done &
outsider=$!

mount -t bpf bpf /sys/fs/bpf
pinned_filter /sys/fs/bpf/filter /probed_filter.o

trace all -F 199 \
    --probe 'kspan:do_sys_openat2 (arg:dfd, arg:filename, arg:ret)' \
    --probe 'k:do_sys_openat2 (arg:1:str/name(path), stack) | name:entered |' \
    --probe 'kret:do_sys_openat2 (arg:*, stack) | name:returned |' \
    --probe 'kspan:ksys_read (arg:count)' \
    --probe 'tp:syscalls:sys_enter_openat (arg:*, stack)' \
    --probe 'raw_tp:sched_process_exec (arg:old_pid, stack)' \
    --probe 'bpfspan:filter_packets_by_length (arg:ret, stack)' \
    --probe 'bpf:filter_packets_by_length:weigh (arg:*)' \
    --probe 'bpfret:filter_packets_by_length:weigh (arg:ret) | name:weighed |' \
    --probe 'u:parse (arg:0:str, path:probed)' \
    --probe 'uspan:pick (arg:0, arg:ret, path:probed)' \
    --probe 'usdt:app:forms (arg:1, arg:2, path:probed)' \
    -- sh -c 'probed arguments shapes; dd if=/dev/urandom of=/dev/null bs=4M count=8
              pinned_filter /sys/fs/bpf/filter'

kill $outsider
mount -t tracefs tracefs /sys/kernel/tracing
cat /sys/kernel/tracing/uprobe_events /sys/kernel/tracing/kprobe_events >left
trace missing --probe k:no_such_function -- true

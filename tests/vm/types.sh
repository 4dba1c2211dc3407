#!/bin/sh
# The scenario for test_types.py.

export SMOLDER_BPF_LOG=1

# record NAME ARGUMENT...
record() {
    name=$1
    shift
    smolder record -F 199 -o "$name.folded" "$@" >"$name.out" 2>"$name.log" ||
        echo "$name: $?" >>failures
}

record cpu -- env PYTHONHASHSEED=0 PYTHONHOME=/usr python3 -S -c 'import time
def spin(end):
    while time.process_time() < end:
        sum(range(10000))
spin(time.process_time() + 2)'
record waits -t offcpu,wall,wakeup -- waits lock
record faults -e page-faults -- faults 1000
record device -t gpu,gpu_idle -- /double/cases-13 through_driver launch_a_few
record memory -t heap,alloc -- env PYTHONHOME=/usr python3 -S -c 'def hold():
    return bytes(8 << 20)
kept = hold()'
smolder stat --json -- faults 1000 >stat.json 2>stat.out || echo "stat: $?" >>failures

# The workload's threads are asleep while the kernel's counts are read.
mkfifo /tmp/gate
trips 300 </tmp/gate >trips.out &
trips=$!
exec 3>/tmp/gate
until grep -qs ready trips.out; do sleep 0.2; done
smolder trace record -F 99 -o trips.trace --switch-stacks -e page-faults -p $trips 2>trips.log &
tracer=$!
until grep -qs tracing trips.log || ! kill -0 $tracer; do sleep 0.2; done
cat /proc/$trips/status >before
echo >&3
until grep -qs 'done' trips.out; do sleep 0.2; done
sleep 0.5
cat /proc/$trips/status >after
kill $tracer
wait $tracer || echo "trips: $?" >>failures
kill $trips

smolder trace record -F 99 -o host.trace -a -d 3 --interrupts --work-queues 2>host.log ||
    echo "host: $?" >>failures

record interpreters -- sh -c '/interpreters/ruby --disable-gems --yjit /interpreters/known.rb 2 &&
    /interpreters/php -n /interpreters/known.php 2'

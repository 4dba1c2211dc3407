#!/bin/sh
# The scenario for test_kernel.py and test_waiting.py.

# record NAME ARGUMENT...
record() {
    name=$1
    shift
    SMOLDER_BPF_LOG=1 smolder record -F 199 -o "$name.folded" -o "$name.pb.gz" "$@" >"$name.out" 2>"$name.log" ||
        echo "$name: $?" >>failures
}

fetch() {
    wget -q -O "$1" "http://127.0.0.1:4510/$2"
}

record command -- chain 2
# With no seed, Python would spend seconds of its CPU time in gathering entropy.
record python -- env PYTHONHASHSEED=0 PYTHONHOME=/usr python3 -S /spin.py 6
record deep -- recurse 1 900
record signal -- shapes 3 altstack
record generated -- call_kernel 2 pushes 0

# Five busy threads would leave the unwinder too little of two emulated CPUs.
record mixed -t wall -e page-faults -- nice -n 19 waits mixed 3
record sites -t offcpu -- waits sites
record rivals -t wall -- taskset 1 waits rivals 3
mkfifo /tmp/gate
cat /tmp/gate &
reader=$!
(until grep -qs recording earlier.log; do sleep 0.2; done; sleep 2; echo >/tmp/gate) &
record earlier -t offcpu -p $reader
record lock -t wakeup -- waits lock
smolder stat --json --per-pid -- faults 1000 >stat.json 2>stat.out || echo "stat: $?" >>failures

mkdir /sys/fs/cgroup/test
sh -c 'echo $$ >/sys/fs/cgroup/test/cgroup.procs; exec chain 600' &
record cgroup --cgroup /test -d 2 -t wall
kill $!

record causes -t offcpu -- causes 2

# One spins, and the other is mostly woken while the first has used up their quota.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/quota
echo 30000 >/sys/fs/cgroup/quota/cpu.max
record quota -t offcpu -- taskset 1 sh -c 'echo $$ >/sys/fs/cgroup/quota/cgroup.procs
    while :; do sleep 0.05; done & chain 1; kill $!'
cp /sys/fs/cgroup/quota/cpu.stat quota.stat

(until grep -qs recording image.log; do sleep 0.2; done; exec chain 600) &
record image --image chain -d 3
kill $!

# The daemon asks these who is connecting.
insmod /inet_diag.ko
insmod /tcp_diag.ko

# The daemon starts with a CPU offline, which then comes back, and goes and comes again.
echo 0 >/sys/devices/system/cpu/cpu1/online
waits sleepers 600 >/dev/null &
sleepers=$!
SMOLDER_BPF_LOG=1 smolderd --hz 199 --window 1s 2>daemon.log &
daemon=$!
until fetch health healthz || ! kill -0 $daemon; do sleep 0.2; done
for name in returned cycled; do
    echo 0 >/sys/devices/system/cpu/cpu1/online
    echo 1 >/sys/devices/system/cpu/cpu1/online
    taskset 2 chain 600 &
    sleep 8
    fetch "$name.folded" 'profile?seconds=2&format=folded&comm=chain'
    kill $!
done

# A module that is loaded after the kernel's symbols have been read.
insmod /brd.ko rd_nr=1 rd_size=16384
while :; do dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct 2>/dev/null; done &
fetch module.folded 'profile?seconds=3&format=folded'
kill $!

for number in 1 2 3 4; do
    fetch "sleepers$number.pb.gz" "profile?type=offcpu&seconds=1&pid=$sleepers"
done
kill $sleepers
fetch waiting.txt 'profile?type=offcpu&format=text'
fetch kernel.txt 'profile?type=offcpu&format=text&kernel_threads=1'
fetch host.folded 'profile?format=folded'
kill $daemon
wait $daemon
echo $? >daemon.status

echo 2 >/proc/sys/kernel/kptr_restrict
record hidden -- syscalls 1

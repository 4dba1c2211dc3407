#!/bin/sh
# The scenario for test_steppers.py.

fetch() {
    wget -q -O "$1" "http://127.0.0.1:4510/$2"
}

count() {
    sed -n "s/.*\"$1\": \([0-9]*\).*/\1/p" status.json | head -n 1
}

# Until the kernel has accepted a stepper, BPF finishes none of that runtime's stacks. Each has half.
has_steppers() {
    fetch status.json status || return
    captures=$(count captures) finished=$(count finished_in_bpf)
    sleep 2
    fetch status.json status &&
        [ $((($(count finished_in_bpf) - finished) * 10)) -gt $((($(count captures) - captures) * 8)) ]
}

insmod /inet_diag.ko
insmod /tcp_diag.ko

mkfifo /tmp/ready
/node/node /node/split.js 2000 600 >/tmp/ready &
node=$!
read -r _ </tmp/ready

/java/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dwarm=1000 -cp /java/classes Known >/tmp/ready &
java=$!
read -r _ </tmp/ready

SMOLDER_BPF_LOG=1 smolderd --hz 99 --pid $node,$java 2>daemon.log &
daemon=$!

# The verifier is much quicker while it has the emulator to itself.
until has_steppers || grep -q refused daemon.log || ! kill -0 $daemon; do
    kill -STOP $node $java
    sleep 8
    kill -CONT $node $java
done

fetch both.folded 'profile?seconds=3&format=folded' || echo "fetch: $?" >>failures
kill $daemon $node $java

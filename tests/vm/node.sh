#!/bin/sh
# The scenario for test_node.py.

fetch() {
    wget -q -O "$1" "http://127.0.0.1:4510/$2"
}

# Until the kernel has accepted the stepper, BPF finishes none of these stacks.
has_stepper() {
    fetch status.json status && grep -Eq '"finished_in_bpf": [0-9]{3}' status.json
}

insmod /inet_diag.ko
insmod /tcp_diag.ko

mkfifo /tmp/ready
/node/node /node/split.js 2000 600 >/tmp/ready &
node=$!
read -r _ </tmp/ready

SMOLDER_BPF_LOG=1 smolderd --hz 99 --type cpu --pid $node 2>daemon.log &
daemon=$!
until has_stepper || grep -q refused daemon.log || ! kill -0 $daemon; do sleep 1; done

fetch node.folded 'profile?seconds=3&format=folded' || echo "fetch: $?" >>failures
kill $daemon $node

#!/bin/sh
# The scenario for test_node.py.

mkfifo /tmp/ready
/node/node /node/split.js 2000 600 >/tmp/ready &
read -r _ </tmp/ready

SMOLDER_BPF_LOG=1 smolder record -F 199 -o node.folded -p $! -d 10 2>node.log || echo "node: $?" >>failures
kill $!

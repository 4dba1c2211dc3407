#!/bin/sh
# The test VM's /init. It runs a scenario, and sends /out as a tar to the second serial port, where
# the tests judge it.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
cd /out || exit

uname -r >release
/scenario

stty -F /dev/ttyS1 raw
tar c . | gzip >/dev/ttyS1
poweroff -f

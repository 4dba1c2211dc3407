ARCH_BPF_FLAGS := -D__TARGET_ARCH_x86 -idirafter /usr/include/x86_64-linux-gnu
ARCH_LIBRARIES := -lZydis

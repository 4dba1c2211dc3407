/* A BPF program with a function of its own, and a name that is too long for the kernel to keep. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

__attribute__((noinline)) int weigh(unsigned length, int bias)
{
    return (int)length + bias;
}

SEC("socket")
int filter_packets_by_length(struct __sk_buff *packet)
{
    return weigh(packet->len, -3) * 2;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

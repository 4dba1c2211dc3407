/*
 * pinned_filter PIN OBJECT: loads a socket filter and pins it.
 * pinned_filter PIN: runs it on packets of 10, 20 and 30 bytes.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_ether.h>

int main(int count, char **arguments)
{
    static char packet[64];

    if (count > 2) {
        struct bpf_object *object = bpf_object__open(arguments[2]);

        return !object || bpf_object__load(object) ||
               bpf_program__pin(bpf_object__next_program(object, NULL), arguments[1]);
    }

    for (unsigned length = 10; length <= 30; length += 10) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet, .data_size_in = ETH_HLEN + length);

        if (bpf_prog_test_run_opts(bpf_obj_get(arguments[1]), &run))
            return 1;
    }
    return 0;
}

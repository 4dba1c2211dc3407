/* The programs that sample. They share one object because they share its maps. */
#include "bpf/capture.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Nanoseconds between timer samples. The collector changes it together with the timers. */
uint64_t cpu_period;

SEC("perf_event")
int sample_cpu(struct bpf_perf_event_data *event)
{
    capture(event, CAPTURE_TIMER, !arch_is_user_mode(event->regs.cs), cpu_period);
    return 0;
}

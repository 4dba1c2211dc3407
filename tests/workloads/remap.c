/* remap COUNT: on two CPUs, maps and unmaps executable memory, each of which makes a record. */
#include <sched.h>
#include <sys/mman.h>

#include "spin.h"

int main(int count, char **arguments)
{
    int times = (int)number_argument(count, arguments, 1, 1000);

    for (int cpu = 0; cpu < 2; cpu++) {
        cpu_set_t set;

        CPU_ZERO(&set);
        CPU_SET(cpu, &set);
        sched_setaffinity(0, sizeof(set), &set);
        for (int i = 0; i < times; i++)
            munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    }
    return 0;
}

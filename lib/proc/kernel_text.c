#include "lib/proc/kernel_text.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* Per-CPU variables may come before the code. */
#define LINE_LIMIT 16384

uint64_t kernel_text_find(void)
{
    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[1024];

    for (int i = 0; symbols && i < LINE_LIMIT && fgets(line, sizeof(line), symbols); i++) {
        if (text_ends_with(line, " _stext\n"))
            return strtoull(line, NULL, 16);
    }
    return 0;
}

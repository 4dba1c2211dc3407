#include "daemon/collector/kernel_code.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define UNLOADED_LIMIT 4096
#define UNSAMPLED_LIMIT 1024
#define MODULES_SIZE_LIMIT (1U << 20)

static void count_change(struct kernel_code *code)
{
    code->changes++;
    code->unsampled.count = 0;
}

void kernel_code_note(struct kernel_code *code, uint64_t begin, uint64_t size, bool is_unloaded,
                      uint64_t time)
{
    struct code_range range = {begin, begin + size, time};

    if (!is_unloaded) {
        vector_push(&code->unsampled, range);
        if (code->unsampled.count == UNSAMPLED_LIMIT)
            count_change(code);
        return;
    }

    /* With no room, widening a range costs some names but gives no wrong one. */
    if (code->unloaded.count == UNLOADED_LIMIT) {
        const struct code_range *last = &code->unloaded.items[--code->unloaded.count];

        range.begin = MINIMUM(range.begin, last->begin);
        range.end = MAXIMUM(range.end, last->end);
    }
    vector_push(&code->unloaded, range);
}

/* Lines of "NAME SIZE USERS DEPENDANTS STATE ADDRESS". */
static void read_modules(struct code_ranges *modules)
{
    AUTO_BUFFER struct buffer text = {0};

    file_read(&text, MODULES_SIZE_LIMIT, "/proc/modules");
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const char *address = line ? strstr(line, " 0x") : NULL;
        if (!address)
            continue;

        struct code_range module = {strtoull(address, NULL, 16),
                                    .detail = hash_bytes(name, strlen(name))};
        module.end = module.begin + strtoull(line, NULL, 10);
        vector_push(modules, module);
    }
}

static bool has_range(const struct code_ranges *ranges, const struct code_range *wanted)
{
    vector_for_each(ranges, range) {
        if (memcmp(range, wanted, sizeof(*range)) == 0)
            return true;
    }
    return false;
}

/* No record tells of modules, so the list is compared with the last. */
static void follow_modules(struct kernel_code *code)
{
    AUTO_VECTOR struct code_ranges before = code->modules;

    code->modules = (struct code_ranges){0};
    read_modules(&code->modules);
    code->changes += code->modules.count != before.count;

    vector_for_each(&before, module) {
        if (has_range(&code->modules, module))
            continue;

        kernel_code_note(code, module->begin, module->end - module->begin, true, clock_now());
        count_change(code);
    }
}

static bool is_within(const struct code_ranges *ranges, uint64_t address)
{
    vector_for_each(ranges, range) {
        if (address >= range->begin && address < range->end)
            return true;
    }
    return false;
}

void kernel_code_screen(struct kernel_code *code, struct profile *profile, uint64_t begin)
{
    follow_modules(code);

    size_t expired = vector_partition_point(&code->unloaded, range, range->detail < begin);
    vector_remove(&code->unloaded, 0, expired);

    for (size_t i = 1; i < profile->frames.count; i++) {
        struct profile_frame *frame = &profile->frames.items[i];

        if (frame->kind != FRAME_KERNEL)
            continue;
        if (is_within(&code->unloaded, frame->address))
            frame->address = 0;
        else if (is_within(&code->unsampled, frame->address))
            count_change(code);
    }
}

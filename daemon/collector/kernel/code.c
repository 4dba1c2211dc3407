#include "daemon/collector/kernel/code.h"

#include "daemon/collector/kernel/sampler.h"
#include "daemon/collector/kernel/sleeps.h"
#include "lib/arch/arch.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/proc/kernel_text.h"
#include "lib/profile/builder.h"

#define UNLOADED_LIMIT 4096
#define NAME_LIMIT 32768
#define MODULES_SIZE_LIMIT (1U << 20)

#define MODULES_INTERVAL (250 * MILLISECOND)

/* In a kernel that cannot move, modules begin lower, but still past CORE_SIZE_LIMIT. */
#define CORE_SIZE_LIMIT (256U << 20)

struct kernel_name {
    /* Its frame in the profile with this serial. */
    uint64_t serial;
    uint32_t frame;
    /* An enum wait_cause, or CAUSE_COUNT until it is asked for. */
    uint8_t cause;
    char text[];
};

void kernel_code_note_unload(struct kernel_code *code, uint64_t begin, uint64_t end, uint64_t time)
{
    struct kernel_range range = {begin, end, time};

    map_deinit_with_values(&code->loaded_names);

    /* With no room, widening a range costs some names but gives no wrong one. */
    if (code->unloaded.count == UNLOADED_LIMIT) {
        const struct kernel_range *last = &code->unloaded.items[--code->unloaded.count];

        range.begin = MINIMUM(range.begin, last->begin);
        range.end = MAXIMUM(range.end, last->end);
    }
    vector_push(&code->unloaded, range);
}

/* Lines of "NAME SIZE USERS DEPENDANTS STATE ADDRESS". */
static void read_modules(struct kernel_ranges *modules)
{
    AUTO_BUFFER struct buffer text = {0};

    file_read(&text, MODULES_SIZE_LIMIT, "/proc/modules");
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const char *address = line ? strstr(line, " 0x") : NULL;
        if (!address)
            continue;

        struct kernel_range module = {strtoull(address, NULL, 16),
                                      .detail = hash_bytes(name, strlen(name))};
        module.end = module.begin + strtoull(line, NULL, 10);
        vector_push(modules, module);
    }
}

static bool has_range(const struct kernel_ranges *ranges, const struct kernel_range *wanted)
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
    AUTO_VECTOR struct kernel_ranges before = code->modules;

    code->modules = (struct kernel_ranges){0};
    code->modules_read_at = clock_now();
    read_modules(&code->modules);

    vector_for_each(&before, module) {
        if (!has_range(&code->modules, module))
            kernel_code_note_unload(code, module->begin, module->end, clock_now());
    }
}

void kernel_code_init(struct kernel_code *code, struct sampler *sampler)
{
    *code = (struct kernel_code){sampler, kernel_text_find()};
    if (!code->text)
        log_message("the kernel hides its symbols, so kernel time is shown as [kernel]; "
                    "for names, set the sysctl kernel.kptr_restrict to 1");
    follow_modules(code);
}

static bool is_unloaded_since(struct kernel_code *code, uint64_t address, uint64_t time)
{
    bool is_named = map_get(&code->loaded_names, address);

    if (time >= code->modules_read_at + (is_named ? MODULES_INTERVAL : 0))
        follow_modules(code);

    vector_for_each(&code->unloaded, range) {
        if (address >= range->begin && address < range->end && range->detail >= time)
            return true;
    }
    return false;
}

static struct kernel_name *find_name(struct sampler *sampler, struct map *names, uint64_t address)
{
    struct kernel_name *name = map_get(names, address);
    if (name)
        return name;

    /* The answer is "NAME", "NAME [MODULE]", or else the address. */
    const char *text = sampler_name_kernel_address(sampler, address);
    if (!*text || *text == '0')
        text = NAME_UNKNOWN_KERNEL;

    size_t length = strcspn(text, " ");
    name = memory_zeroed(1, sizeof(*name) + length + 1);
    name->cause = CAUSE_COUNT;
    memcpy(name->text, text, length);

    if (names->count == NAME_LIMIT)
        map_deinit_with_values(names);
    map_set(names, address, name);
    return name;
}

static uint32_t add_frame(struct profile *profile, const char *name, uint64_t offset)
{
    struct profile_module module = {.path = profile_add_string(profile, PROFILE_KERNEL_MODULE)};
    struct profile_symbol symbol = {.name = profile_add_string(profile, name)};

    return profile_add_frame(
        profile, (struct profile_frame){offset, profile_add_module(profile, module),
                                        profile_add_symbol(profile, symbol), FRAME_KERNEL});
}

static bool is_core(const struct kernel_code *code, uint64_t address)
{
    return address - code->text < CORE_SIZE_LIMIT && address < ARCH_CORE_KERNEL_END;
}

/* NULL if other code may have been there at that time. */
static struct kernel_name *name_at(struct kernel_code *code, uint64_t address, uint64_t time)
{
    if (is_core(code, address))
        return find_name(code->sampler, &code->core_names, address);
    if (is_unloaded_since(code, address, time))
        return NULL;
    return find_name(code->sampler, &code->loaded_names, address);
}

enum wait_cause kernel_code_cause(struct kernel_code *code, uint64_t address, uint64_t time)
{
    struct kernel_name *name = code->text ? name_at(code, address, time) : NULL;
    if (!name)
        return CAUSE_OTHER;

    if (name->cause == CAUSE_COUNT)
        name->cause = (uint8_t)sleeps_cause_of(name->text);
    return name->cause;
}

uint32_t kernel_code_add_frame(struct kernel_code *code, uint64_t address, uint64_t time,
                               struct profile *profile)
{
    struct kernel_name *name = name_at(code, address, time);
    if (!name)
        return add_frame(profile, NAME_UNKNOWN_KERNEL, 0);

    /* Where the kernel lies in memory is a secret, so only offsets leave here. */
    if (name->serial != profile->serial)
        name->frame =
            add_frame(profile, name->text, is_core(code, address) ? address - code->text : 0);
    name->serial = profile->serial;
    return name->frame;
}

void kernel_code_sweep(struct kernel_code *code, uint64_t time)
{
    size_t expired = vector_partition_point(&code->unloaded, range, range->detail < time);

    vector_remove(&code->unloaded, 0, expired);
}

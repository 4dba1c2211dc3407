#include "shim/common/modules.h"

#include <sys/auxv.h>

#include "lib/arch/arch.h"
#include "shim/common/memory.h"

#define LIBRARY_LIMIT 16384

struct image {
    uint64_t bias;
    const Elf64_Phdr *segments;
    size_t segment_count;
};

/* musl lacks the first, and a preloaded shim must not stop its programs from starting. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak)); /* NOLINT: musl's own name */

const struct link_map *modules_program(void)
{
    return (&_r_debug ?: _dl_debug_addr)->r_map;
}

/* A library that another thread is unloading may leave a link that leads anywhere. */
const struct link_map *modules_next(const struct link_map *library, size_t *count)
{
    const struct link_map *next = library ? library->l_next : modules_program();

    if (++*count > LIBRARY_LIMIT || !next || !memory_is_readable((uintptr_t)next) ||
        ((uintptr_t)next % ARCH_PAGE_SIZE > ARCH_PAGE_SIZE - sizeof(*next) &&
         !memory_is_readable((uintptr_t)&next->l_prev)))
        return NULL;
    return next;
}

static const Elf64_Phdr *find_segment(const struct image *image, uint32_t type, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (segment->p_type == type &&
            (type != PT_LOAD || address - image->bias - segment->p_vaddr < segment->p_memsz))
            return segment;
    }
    return NULL;
}

/* From an address to the end of its segment. */
static struct cfi_section section_at(const struct image *image, uint64_t address)
{
    const Elf64_Phdr *segment = find_segment(image, PT_LOAD, address);
    struct cfi_section section = {.address = address};

    if (segment && (segment->p_flags & PF_R))
        section.bytes = cursor_over((const void *)address,
                                    image->bias + segment->p_vaddr + segment->p_memsz - address);
    return section;
}

static bool describe(const struct image *image, uint64_t address, struct module *module)
{
    const Elf64_Phdr *code = find_segment(image, PT_LOAD, address);
    const Elf64_Phdr *index = find_segment(image, PT_GNU_EH_FRAME, 0);

    if (!code || !(code->p_flags & PF_X))
        return false;

    *module = (struct module){.begin = image->bias + code->p_vaddr};
    module->end = module->begin + code->p_memsz;
    if (index) {
        struct cfi_section header = section_at(image, image->bias + index->p_vaddr);
        struct cfi_section frames = section_at(image, cfi_header_target(&header));

        cfi_table_init_from_header(&module->frames, &frames, &header);
    }
    return true;
}

/* A library's first byte is its ELF header. patchelf may have moved its segments' table away. */
static bool read_library(uint64_t bias, struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bias;

    if (!header || bias % ARCH_PAGE_SIZE != 0 || !memory_is_readable(bias) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum == 0)
        return false;

    *image = (struct image){bias, (const Elf64_Phdr *)(bias + header->e_phoff), header->e_phnum};
    return memory_is_readable((uintptr_t)image->segments) &&
           memory_is_readable((uintptr_t)&image->segments[image->segment_count - 1].p_align);
}

bool modules_find(uint64_t address, struct module *module)
{
    struct image image = {modules_program()->l_addr, (const Elf64_Phdr *)getauxval(AT_PHDR),
                          getauxval(AT_PHNUM)};
    const struct link_map *nearest = modules_program();

    if (!describe(&image, address, module)) {
        const struct link_map *library = nearest = NULL;

        for (size_t count = 0; (library = modules_next(library, &count));) {
            if (library->l_addr <= address && (!nearest || library->l_addr > nearest->l_addr))
                nearest = library;
        }
        if (!nearest || !read_library(nearest->l_addr, &image) ||
            !describe(&image, address, module))
            return false;
    }
    module->library = nearest;
    return true;
}

bool modules_find_path(const char *prefix, char path[PATH_MAX])
{
    const struct link_map *library = NULL;

    for (size_t count = 0; (library = modules_next(library, &count));) {
        const char *name = library->l_name;

        if (!memory_is_readable((uintptr_t)name & -sizeof(uint64_t)))
            continue;

        snprintf(path, PATH_MAX, "%s", name);
        const char *slash = strrchr(path, '/');
        if (strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

#include "lib/object/object.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <sys/mman.h>

#include "lib/arch/arch.h"

static bool has_tag(struct cursor dynamic, int64_t tag)
{
    while (dynamic.left > 0) {
        if (cursor_value(&dynamic, Elf64_Dyn).d_tag == tag)
            return true;
    }
    return false;
}

/*
 * Old linkers point every library's entry at the start of its code. A real entry belongs to a
 * program, or to the dynamic loader, which is the one library that needs no other.
 */
static void read_entry(struct object *object, const GElf_Ehdr *header, bool has_interpreter,
                       struct cursor dynamic)
{
    bool is_program = header->e_type == ET_EXEC || has_interpreter || has_tag(dynamic, DT_DEBUG);

    object->is_loader = !is_program && !has_tag(dynamic, DT_NEEDED);
    if (is_program || object->is_loader)
        object->entry = header->e_entry;
}

static void read_segments(struct object *object, const GElf_Ehdr *header)
{
    struct cursor dynamic = {0};
    bool has_interpreter = false;
    GElf_Phdr segment;

    for (int i = 0; i < OBJECT_SEGMENT_LIMIT && gelf_getphdr(object->elf, i, &segment); i++) {
        struct cursor bytes = cursor_at(object->image, segment.p_offset);
        struct object_segment load = {
            .address = segment.p_vaddr,
            .offset = segment.p_offset,
            .size = MINIMUM(segment.p_filesz, bytes.left),
            .is_executable = segment.p_flags & PF_X,
        };

        if (segment.p_type == PT_LOAD && load.size > 0)
            vector_push(&object->segments, load);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            object->eh_frame_header = segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = cursor_split(&bytes, load.size);
        else if (segment.p_type == PT_INTERP)
            has_interpreter = true;
    }

    read_entry(object, header, has_interpreter, dynamic);
}

void object_format_build_id(struct cursor bytes, char text[OBJECT_BUILD_ID_SIZE])
{
    *text = '\0';
    for (size_t i = 0; i < bytes.left && bytes.left <= OBJECT_BUILD_ID_LIMIT; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes.next[i]);
}

static void read_build_id(struct object *object)
{
    const void *bytes;
    ssize_t length = dwelf_elf_gnu_build_id(object->elf, &bytes);

    if (length > 0)
        object_format_build_id(cursor_over(bytes, (size_t)length), object->build_id);
}

int object_open(int descriptor, struct object **result)
{
    GElf_Ehdr header;
    size_t size = 0;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    bool is_elf = elf && gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB;
    const char *image = is_elf ? elf_rawfile(elf, &size) : NULL;
    if (!image) {
        elf_end(elf);
        return -ENOEXEC;
    }
    elf_cntl(elf, ELF_C_FDDONE);

    struct object *object = NEW(struct object);
    object->elf = elf;
    object->inflated = NEW(struct inflated_sections);
    object->image = cursor_over(image, size);
    read_segments(object, &header);
    read_build_id(object);
    *result = object;
    return 0;
}

void object_close(struct object *object)
{
    if (!object)
        return;

    elf_end(object->elf);
    vector_for_each(object->inflated, bytes)
        free(*bytes);
    vector_deinit(object->inflated);
    free(object->inflated);
    vector_deinit(&object->segments);
    free(object);
}

void object_trim(const struct object *object)
{
    /* Where mapping failed, libelf read the file into the heap, which is never page-aligned. */
    madvise((void *)object->image.next, object->image.left, MADV_DONTNEED);
}

bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address)
{
    vector_for_each(&object->segments, segment) {
        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset)
{
    struct cursor bytes = object_bytes_at(object, address);

    if (bytes.left > 0)
        *offset = (uint64_t)(bytes.next - object->image.next);
    return bytes.left > 0;
}

bool object_is_native(const struct object *object)
{
    GElf_Ehdr header;

    return gelf_getehdr(object->elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_machine == ARCH_ELF_MACHINE;
}

struct cursor object_bytes_at(const struct object *object, uint64_t address)
{
    vector_for_each(&object->segments, segment) {
        uint64_t skipped = address - segment->address;

        if (skipped < segment->size)
            return cursor_over(object->image.next + segment->offset + skipped,
                               segment->size - skipped);
    }
    return cursor_over(NULL, 0);
}

Elf_Scn *object_find_section(const struct object *object, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(object->elf, &names))
        return NULL;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(object->elf, names, header->sh_name) : NULL;

        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static bool inflate_bytes(struct cursor compressed, void *bytes, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole =
        inflater && libdeflate_zlib_decompress(inflater, compressed.next, compressed.left, bytes,
                                               size, NULL) == LIBDEFLATE_SUCCESS;

    libdeflate_free_decompressor(inflater);
    return is_whole;
}

bool object_inflate_section(const struct object *object, Elf_Scn *section, uint64_t limit)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Chdr compression;
    GElf_Shdr header;

    if (!data || !gelf_getshdr(section, &header) || !gelf_getchdr(section, &compression) ||
        compression.ch_size > limit)
        return false;
    if (compression.ch_type != ELFCOMPRESS_ZLIB || header.sh_type != SHT_PROGBITS)
        return elf_compress(section, 0, 0) >= 0;

    /* libelf would go through zlib, which is slower. */
    struct cursor compressed = cursor_at(cursor_over(data->d_buf, data->d_size),
                                         gelf_fsize(object->elf, ELF_T_CHDR, 1, EV_CURRENT));
    AUTO_FREE void *bytes = calloc(compression.ch_size + 1, 1);
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    if (!bytes || !inflate_bytes(compressed, bytes, compression.ch_size) ||
        !gelf_update_shdr(section, &header))
        return false;

    data->d_buf = bytes;
    data->d_size = compression.ch_size;
    data->d_type = ELF_T_BYTE;
    vector_push(object->inflated, TAKE(bytes));
    return true;
}

struct cursor object_section_bytes(const struct object *object, const char *name, uint64_t *address)
{
    GElf_Shdr header;
    Elf_Scn *section = object_find_section(object, name, &header);

    if (!section || ((header.sh_flags & SHF_COMPRESSED) &&
                     !object_inflate_section(object, section, OBJECT_INFLATED_SECTION_LIMIT)))
        return cursor_over(NULL, 0);

    const Elf_Data *data = elf_getdata(section, NULL);
    if (address)
        *address = header.sh_addr;
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* Finds the relative relocation with this place, or if that is 0, with this target. */
static Elf64_Rela find_relocation(const struct object *object, uint64_t place, uint64_t target)
{
    struct cursor entries = object_section_bytes(object, ".rela.dyn", NULL);

    if (entries.left == 0)
        entries = object_section_bytes(object, ".rela", NULL);

    while (entries.left > 0) {
        Elf64_Rela entry = cursor_value(&entries, Elf64_Rela);

        if (entry.r_info == ARCH_RELATIVE_RELOCATION &&
            (place ? entry.r_offset == place : (uint64_t)entry.r_addend == target))
            return entry;
    }
    return (Elf64_Rela){0};
}

uint64_t object_read_pointer(const struct object *object, uint64_t address)
{
    struct cursor bytes = object_bytes_at(object, address);
    uint64_t pointer = cursor_u64(&bytes);

    return pointer ? pointer : (uint64_t)find_relocation(object, address, 0).r_addend;
}

uint64_t object_find_relocation_to(const struct object *object, uint64_t target)
{
    return find_relocation(object, 0, target).r_offset;
}

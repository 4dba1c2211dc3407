#include "lib/object/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/base/text.h"
#include "lib/object/demangle.h"
#include "lib/object/line_table.h"
#include "lib/object/qualified_name.h"

#define NESTING_LIMIT 512

/* How many ranges may start inside another before the search gives up on finding that. */
#define OVERLAP_LIMIT 64

struct range {
    uint64_t begin;
    uint64_t end;
    /* The index of a unit, or the offset of a function's entry. */
    uint64_t owner;
};

struct range_list {
    VECTOR_FIELDS(struct range);
};

struct unit {
    Dwarf_Off entry;
    bool is_indexed;
    struct range_list functions;
    struct line_table lines;
};

struct debug_info {
    Elf *elf;
    Elf *shared_elf;
    /* NULL from a trim until they are next needed. */
    Dwarf *dwarf;
    Dwarf *shared;
    struct line_sections line_sections;
    VECTOR(struct unit) units;
    /* Our own, since clang writes no .debug_aranges. */
    struct range_list unit_ranges;
    struct scopes scopes;
};

struct entry_list {
    VECTOR_FIELDS(Dwarf_Die);
};

static const char *section_name(const struct object *object, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(object->elf, &names)
                           ? NULL
                           : elf_strptr(object->elf, names, header->sh_name);

    return name ? name : "";
}

/* Whether it is one that libdw would inflate for nothing. */
static bool is_unused(const struct object *object, const GElf_Shdr *header)
{
    const char *name = section_name(object, header);

    return text_starts_with(name, ".debug_loc") || text_starts_with(name, ".debug_mac") ||
           text_starts_with(name, ".debug_pub");
}

uint64_t debug_info_inflated_size(const struct object *object)
{
    uint64_t inflated = 0;
    GElf_Shdr header;
    GElf_Chdr compression;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
            is_unused(object, &header))
            continue;
        if (!gelf_getchdr(section, &compression) || compression.ch_size > DEBUG_INFO_INFLATED_LIMIT)
            return DEBUG_INFO_INFLATED_LIMIT + 1;
        inflated += compression.ch_size;
    }
    return inflated;
}

bool debug_info_is_in(const struct object *object)
{
    GElf_Shdr header;

    return debug_info_inflated_size(object) <= DEBUG_INFO_INFLATED_LIMIT &&
           (object_find_section(object, ".debug_info", &header) ||
            object_find_section(object, ".zdebug_info", &header)) &&
           header.sh_type != SHT_NOBITS;
}

static void add_ranges(struct range_list *list, Dwarf_Die *entry, uint64_t owner)
{
    Dwarf_Addr base;
    struct range range = {.owner = owner};

    /* A linker gives the code that it drops the address 0, or 1, or -1. */
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(entry, next, &base, &range.begin, &range.end)) > 0;) {
        if (range.begin > 1 && range.begin < range.end)
            vector_push(list, range);
    }
}

/* Each unit that has a copy of a template claims the one that was kept. The first sorts last. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *first = left;
    const struct range *second = right;

    if (first->begin != second->begin)
        return COMPARE(first->begin, second->begin);
    return COMPARE(second->owner, first->owner);
}

static const struct range *find_range(const struct range_list *list, uint64_t address)
{
    size_t after = vector_partition_point(list, range, range->begin <= address);

    for (size_t back = 1; back <= after && back <= OVERLAP_LIMIT; back++) {
        if (address < list->items[after - back].end)
            return &list->items[after - back];
    }
    return NULL;
}

static void index_units(struct debug_info *info)
{
    Dwarf_Die entry;
    uint8_t type;

    /* A skeleton has lines but not the functions that they are in, so it is left out. */
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(info->dwarf, next, &next, NULL, &type, &entry, NULL) == 0;) {
        if (type != DW_UT_compile || dwarf_hasattr(&entry, DW_AT_GNU_dwo_name))
            continue;

        size_t range_count = info->unit_ranges.count;
        add_ranges(&info->unit_ranges, &entry, info->units.count);
        if (info->unit_ranges.count > range_count)
            vector_push(&info->units, (struct unit){dwarf_dieoffset(&entry)});
    }
    vector_sort(&info->unit_ranges, compare_ranges);
}

static Elf *prepare_sections(const struct object *object)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;

        if (is_unused(object, &header)) {
            /* libdw passes over a section that has no contents. */
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else if ((header.sh_flags & SHF_COMPRESSED) &&
                   text_starts_with(section_name(object, &header), ".debug_")) {
            object_inflate_section(object, section, DEBUG_INFO_INFLATED_LIMIT);
        }
    }
    return object->elf;
}

static bool begin_reading(struct debug_info *info)
{
    if (info->dwarf)
        return true;

    info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    if (info->dwarf && info->shared_elf)
        info->shared = dwarf_begin_elf(info->shared_elf, DWARF_C_READ, NULL);
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    return info->dwarf;
}

/* Once libdw has begun, which inflates those with the old kind of name. */
static struct cursor find_section(const struct object *object, const char *name,
                                  const char *old_name)
{
    struct cursor bytes = object_section_bytes(object, name, NULL);

    return bytes.left > 0 ? bytes : object_section_bytes(object, old_name, NULL);
}

int debug_info_open(const struct object *object, const struct object *shared,
                    struct debug_info **result)
{
    if (!debug_info_is_in(object))
        return -ENODATA;

    AUTO_FREE struct debug_info *info = NEW(struct debug_info);
    info->elf = prepare_sections(object);
    if (shared && debug_info_is_in(shared))
        info->shared_elf = prepare_sections(shared);
    if (!begin_reading(info))
        return -ENODATA;

    info->line_sections = (struct line_sections){
        .lines = find_section(object, ".debug_line", ".zdebug_line"),
        .line_strings = find_section(object, ".debug_line_str", ".zdebug_line_str"),
        .strings = find_section(object, ".debug_str", ".zdebug_str"),
    };
    index_units(info);
    *result = TAKE(info);
    return 0;
}

void debug_info_trim(struct debug_info *info)
{
    scopes_deinit(&info->scopes);
    dwarf_end(TAKE(info->dwarf));
    dwarf_end(TAKE(info->shared));
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;

    vector_for_each(&info->units, unit) {
        vector_deinit(&unit->functions);
        line_table_deinit(&unit->lines);
    }
    vector_deinit(&info->units);
    vector_deinit(&info->unit_ranges);
    debug_info_trim(info);
    free(info);
}

/* Functions may lie at any depth: a lambda's is in a class, in a block, in another function. */
static void index_functions(struct range_list *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die entry;

    if (depth == NESTING_LIMIT || dwarf_child(parent, &entry) != 0)
        return;

    do {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &entry, dwarf_dieoffset(&entry));
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            index_functions(functions, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Appends the inlined calls that hold an address, outermost first. Returns whether there is one. */
static bool find_inlined(struct entry_list *calls, Dwarf_Die *parent, uint64_t address, int depth)
{
    Dwarf_Die entry;

    if (depth == NESTING_LIMIT || dwarf_child(parent, &entry) != 0)
        return false;

    do {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&entry, address) > 0) {
            vector_push(calls, entry);
            find_inlined(calls, &entry, address, depth + 1);
            return true;
        }

        /* A block's own ranges do not always cover what was inlined into it. */
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            find_inlined(calls, &entry, address, depth + 1))
            return true;
    } while (dwarf_siblingof(&entry, &entry) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) ? otherwise
                                                                                   : number;
}

/* With -flto, a unit's code may be from several languages, so the one of the declaration counts. */
static bool is_cxx(Dwarf_Die *function, Dwarf_Die *unit)
{
    Dwarf_Attribute name;
    Dwarf_Die origin;
    int language = -1;

    if (dwarf_attr_integrate(function, DW_AT_name, &name) &&
        dwarf_cu_die(name.cu, &origin, NULL, NULL, NULL, NULL, NULL, NULL))
        language = dwarf_srclang(&origin);
    if (language < 0)
        language = dwarf_srclang(unit);

    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static void name_frame(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *function,
                       struct source_frame *frame)
{
    const char *linkage_name =
        text_of(function, DW_AT_linkage_name) ?: text_of(function, DW_AT_MIPS_linkage_name);

    frame->name = linkage_name ?: text_of(function, DW_AT_name);
    frame->start_line = (uint32_t)number_of(function, DW_AT_decl_line, 0);
    if (linkage_name ? demangle_is_mangled(linkage_name) : is_cxx(function, unit)) {
        frame->info = info;
        frame->entry = function->addr;
    }
}

static struct source_frame place_in(const struct unit *unit, const char *root, uint64_t number,
                                    uint32_t line)
{
    struct line_file file;

    if (!line_program_file(&unit->lines.program, number, &file))
        return (struct source_frame){.line = line};
    return (struct source_frame){.root = root,
                                 .directory = file.directory ? file.directory : root,
                                 .file = file.name,
                                 .line = line};
}

static struct source_frame place_at(const struct unit *unit, const char *root, uint64_t address)
{
    struct line_row row;

    return line_table_find(&unit->lines, address, &row) ? place_in(unit, root, row.file, row.line)
                                                        : (struct source_frame){0};
}

static struct source_frame place_of_call(const struct unit *unit, const char *root, Dwarf_Die *call)
{
    return place_in(unit, root, number_of(call, DW_AT_call_file, UINT64_MAX),
                    (uint32_t)number_of(call, DW_AT_call_line, 0));
}

static void find_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *entry,
                           uint64_t address, struct entry_list *functions)
{
    if (!unit->is_indexed) {
        line_table_init(&unit->lines, &info->line_sections,
                        number_of(entry, DW_AT_stmt_list, UINT64_MAX));
        index_functions(&unit->functions, entry, 0);
        vector_sort(&unit->functions, compare_ranges);
        unit->is_indexed = true;
    }

    const struct range *range = find_range(&unit->functions, address);
    Dwarf_Die function;
    if (range && dwarf_offdie(info->dwarf, range->owner, &function)) {
        vector_push(functions, function);
        find_inlined(functions, &function, address, 0);
    }
}

void debug_info_describe(struct debug_info *info, uint64_t address, struct source_frames *frames)
{
    const struct range *range = find_range(&info->unit_ranges, address);
    struct unit *unit = range ? &info->units.items[range->owner] : NULL;
    Dwarf_Die entry;
    if (!unit || !begin_reading(info) || !dwarf_offdie(info->dwarf, unit->entry, &entry))
        return;

    const char *root = text_of(&entry, DW_AT_comp_dir);
    AUTO_VECTOR struct entry_list functions = {0};
    size_t first = frames->count;

    find_functions(info, unit, &entry, address, &functions);
    struct source_frame frame = place_at(unit, root, address);
    for (size_t i = functions.count; i-- > 0;) {
        name_frame(info, &entry, &functions.items[i], &frame);
        if (i == 0)
            break;

        /* Without its name, as when dwz's file is missing, the lines would be in the wrong
         * function. */
        if (!frame.name || functions.count > SOURCE_FRAME_LIMIT) {
            frames->count = first;
            return;
        }

        vector_push(frames, frame);
        frame = place_of_call(unit, root, &functions.items[i]);
    }

    vector_push(frames, frame);
}

bool debug_info_spell(const struct source_frame *frame, struct buffer *output)
{
    Dwarf_Die function;

    return frame->entry && dwarf_die_addr_die(frame->info->dwarf, frame->entry, &function) &&
           qualified_name_append(&frame->info->scopes, function, output);
}

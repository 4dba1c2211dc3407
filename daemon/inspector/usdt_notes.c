#include "daemon/inspector/usdt_notes.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/probe/operands.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define LISTING_SIZE_LIMIT 400

struct note {
    uint64_t address;
    /* Where .stapsdt.base was when these were written. A prelinker may have moved them all. */
    uint64_t base;
    uint64_t semaphore;
    const char *provider;
    const char *name;
    const char *operands;
};

static struct cursor take_padded(struct cursor *notes, uint32_t size)
{
    struct cursor part = cursor_split(notes, size);

    cursor_take(notes, MINIMUM((size_t)(-size % 4), notes->left));
    return part;
}

static bool next_note(struct cursor *notes, struct note *note)
{
    while (notes->left > 0) {
        Elf64_Nhdr header = cursor_value(notes, Elf64_Nhdr);
        struct cursor owner = take_padded(notes, header.n_namesz);
        struct cursor body = take_padded(notes, header.n_descsz);

        note->address = cursor_u64(&body);
        note->base = cursor_u64(&body);
        note->semaphore = cursor_u64(&body);
        note->provider = cursor_string(&body);
        note->name = cursor_string(&body);
        note->operands = cursor_string(&body);
        if (!body.failed && header.n_type == NOTE_TYPE &&
            strcmp(cursor_string(&owner), NOTE_OWNER) == 0)
            return true;
    }
    return false;
}

static bool find_variable(void *context, const char *name, uint64_t *address)
{
    const struct search *search = context;

    return symbols_find_only(search->object, name, address) ||
           (search->debug && symbols_find_only(search->debug, name, address));
}

static bool add_site(struct search *search, struct note note)
{
    struct instruction instruction;
    GElf_Shdr base;

    if (note.base && object_find_section(search->object, ".stapsdt.base", &base)) {
        note.address += base.sh_addr - note.base;
        note.semaphore += note.semaphore ? base.sh_addr - note.base : 0;
    }
    if (!instruction_decode(object_bytes_at(search->object, note.address), note.address,
                            &instruction) ||
        instruction.kind != INSTRUCTION_NOTHING)
        return search_fail(search, LOCATION_REFUSED,
                           "its USDT note points to 0x%" PRIx64
                           ", where there is no nop; rebuild the file",
                           note.address);

    struct located_site *site = search_add_site(search, &instruction, PROBE_FIRE);
    if (!site)
        return false;

    struct probe_symbols symbols = {find_variable, search, note.address};
    site->operand_count = probe_operands_parse(note.operands, &symbols, site->operands);
    return !note.semaphore ||
           object_address_to_offset(search->object, note.semaphore, &site->semaphore) ||
           search_fail(search, LOCATION_REFUSED,
                       "its semaphore is not in the file, so the kernel cannot increment it; put "
                       "it in the section .probes");
}

/* DTrace writes a dash for two underscores. */
static bool is_named(const char *name, const char *wanted)
{
    for (; *wanted; wanted++, name++) {
        if (*wanted == '-' && text_starts_with(name, "__"))
            name++;
        else if (*wanted != *name)
            return false;
    }
    return !*name;
}

bool usdt_notes_add_sites(struct search *search, const char *provider, const char *name)
{
    struct cursor notes = object_section_bytes(search->object, ".note.stapsdt", NULL);
    AUTO_BUFFER struct buffer similar = {0};
    struct note note;

    while (next_note(&notes, &note)) {
        AUTO_FREE char *quoted = memory_format("'%.64s:%.64s'", note.provider, note.name);
        bool has_provider = strcmp(note.provider, provider) == 0;
        bool has_name = is_named(note.name, name);

        /* A linker keeps the note of a function that it has dropped, with an address of 0. */
        if (has_provider && has_name && note.address && !add_site(search, note))
            return false;
        if (has_provider != has_name && similar.count < LISTING_SIZE_LIMIT &&
            !strstr(buffer_text(&similar), quoted))
            buffer_format(&similar, "%s%s", similar.count ? ", " : "", quoted);
    }

    return search->sites.count > 0 ||
           search_fail(search, LOCATION_ABSENT, "%s", buffer_text(&similar));
}

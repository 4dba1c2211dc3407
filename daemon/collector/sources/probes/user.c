#include "daemon/collector/sources/probes/user.h"

#include "daemon/collector/sources/probes/places.h"
#include "lib/arch/arch.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define SIMILAR_SIZE_LIMIT 300

struct hunt {
    struct probe_plan *plan;
    struct probe_files *files;
    struct probe_end end;
    /* With any provider. */
    char *name;
    /* The first file that has had it, or NULL. */
    const struct probe_file *found;
    bool is_among_libraries;
    struct buffer similar;
};

static bool is_register(uint16_t offset)
{
    return offset == PROBE_NO_WORD || offset <= sizeof(arch_registers) - sizeof(uint64_t);
}

static bool is_sound_operand(const struct probe_operand *operand)
{
    return is_register(operand->base) && is_register(operand->index);
}

/* An inspector that a file has taken over must not be able to make BPF read the kernel's stack. */
static bool is_sound(const struct located_site *site)
{
    for (uint32_t i = 0; i < PROBE_ARGUMENT_LIMIT; i++) {
        const struct probe_fetch *fetch = &site->operands[i];

        if (!is_sound_operand(&fetch->operand) || fetch->form > PROBE_FORM_UNSIGNED ||
            fetch->extent)
            return false;
    }
    return site->operand_count <= PROBE_ARGUMENT_LIMIT && is_sound_operand(&site->trigger.jump) &&
           is_register(site->pushes);
}

static int add_site(const struct hunt *hunt, const struct probe_file *file, bool is_go,
                    const struct located_site *located)
{
    struct probe_parameters parameters = {0};
    struct planned_site site = {
        .site = {.trigger = located->trigger, .is_go = is_go},
        .file = file->descriptor,
        .offset = located->offset,
        .semaphore = located->semaphore,
        .pushes = located->pushes,
        .is_early = located->is_early,
    };

    if (hunt->end.point->kind == PROBE_USER)
        (is_go ? probe_parameters_of_go : probe_parameters_of_c)(&parameters);
    for (uint32_t i = 0; i < located->operand_count; i++)
        probe_parameters_add(&parameters, NULL, located->operands[i]);
    if (located->is_early)
        parameters.result.form = PROBE_FORM_UNREADABLE;
    return probe_plan_add(hunt->plan, hunt->end, site, &parameters);
}

static int report_unreadable(const struct hunt *hunt, const struct probe_file *file)
{
    return probe_error(-EBADMSG, hunt->end.definition, hunt->end.point->name_at,
                       "cannot read the symbols of %s, which may be damaged; build it again, or "
                       "name another file with path:",
                       file->path);
}

static int add_sites(struct hunt *hunt, const struct probe_file *file, bool is_go,
                     struct cursor sites)
{
    const char *origin = hunt->end.definition->origin;
    bool leaves_early = false;

    while (sites.left > 0) {
        struct located_site site = cursor_value(&sites, struct located_site);
        int error = !sites.failed && is_sound(&site) ? add_site(hunt, file, is_go, &site)
                                                     : report_unreadable(hunt, file);
        if (error)
            return error;
        leaves_early |= site.is_early;
    }

    if (leaves_early)
        log_message("%s: %s may end with a jump that cannot be followed; if it was called through "
                    "a pointer or from another file, the call ends at that jump, with no return "
                    "value",
                    origin, hunt->name);
    hunt->found = hunt->found ? hunt->found : file;
    return 0;
}

/* Which of two libraries a call reaches depends on how they were loaded. */
static bool is_rival(const struct hunt *hunt, const struct probe_file *file)
{
    const char *name = text_base_name(file->path);

    return hunt->found && hunt->is_among_libraries && hunt->end.point->kind == PROBE_USER &&
           strncmp(name, text_base_name(hunt->found->path), strcspn(name, ".") + 1) != 0;
}

static int search_file(struct hunt *hunt, struct probe_file *file)
{
    const struct probe_definition *definition = hunt->end.definition;
    const struct probe_point *point = hunt->end.point;
    enum place_kind kind = point->is_return ? PLACE_RETURN : PLACE_ENTRY;
    AUTO_MESSAGE struct message answer = {0};

    if (probe_files_locate(hunt->files, file, point->kind == PROBE_USDT ? PLACE_USDT : kind,
                           point->group, point->name, &answer))
        return report_unreadable(hunt, file);

    struct cursor body = message_cursor(&answer);
    struct location location = cursor_value(&body, struct location);
    const char *remark = cursor_string(&body);

    if (location.status == LOCATION_ABSENT) {
        if (*remark && hunt->similar.count < SIMILAR_SIZE_LIMIT)
            buffer_format(&hunt->similar, "%s%s", hunt->similar.count ? ", " : "", remark);
        return 0;
    }
    if (is_rival(hunt, file))
        return probe_error(PROBE_MISTAKEN, definition, point->name_at,
                           "%s is in both %s and %s; choose one with path:", hunt->name,
                           hunt->found->path, file->path);
    if (location.status == LOCATION_AMBIGUOUS)
        return probe_error(PROBE_MISTAKEN, definition, point->name_at,
                           "%s is ambiguous in %s; write one of %s", hunt->name, file->path,
                           remark);
    if (location.status != LOCATION_FOUND)
        return probe_error(-ENOTSUP, definition, point->name_at, "cannot probe %s in %s: %s",
                           hunt->name, file->path, remark);

    if (*remark && (hunt->end.number == 0 || !probe_definition_is_call(definition)))
        log_message("%s: %s in %s: %s", definition->origin, hunt->name, file->path, remark);
    return add_sites(hunt, file, location.is_go, body);
}

/* The dynamic loader has its own copies of some of libc's functions, so it comes last. */
static int search_libraries(struct hunt *hunt, const struct probe_file_list *libraries,
                            bool takes_loader)
{
    int error = 0;

    hunt->is_among_libraries = true;
    vector_for_each(libraries, entry) {
        struct probe_file *file = *entry;

        if (!error && text_starts_with(text_base_name(file->path), "ld-") == takes_loader &&
            probe_files_read_needs(hunt->files, file, &(struct file_needs){0}))
            error = search_file(hunt, file);
    }
    return error;
}

static int report_absence(struct hunt *hunt, const struct probe_places *places)
{
    const struct probe_point *point = hunt->end.point;
    const char *remedy = "if it was inlined or stripped, build it again; if it is in another "
                         "file, name that with path:";

    if (point->kind == PROBE_USDT)
        remedy = "'readelf -n' lists a file's USDT probes; if it is in another file, name that "
                 "with path:";
    return probe_error(PROBE_MISTAKEN, hunt->end.definition, point->name_at,
                       "there is no %s %s in %s%s%s; %s%s",
                       point->kind == PROBE_USDT ? "USDT probe" : "function", hunt->name,
                       places->first.items[0]->path, places->first.count > 1 ? " and others" : "",
                       places->libraries.count > 0 ? " or its libraries" : "",
                       hunt->similar.count ? "did you mean " : remedy, buffer_text(&hunt->similar));
}

int probe_user_plan(struct probe_plan *plan, struct probe_files *files,
                    const struct number_list *pids, struct probe_end end)
{
    const struct probe_point *point = end.point;
    CLEANUP(probe_places_deinit) struct probe_places places = {0};
    AUTO_FREE char *name = point->group ? memory_format("%s:%s", point->group, point->name)
                                        : memory_copy_string(point->name);
    struct hunt hunt = {plan, files, end, name};
    int error = probe_places_find(&places, files, plan->request, pids, end);

    for (size_t i = 0; !error && i < places.first.count; i++)
        error = search_file(&hunt, places.first.items[i]);

    /* A marker in a header may be in any number of files. */
    if (!error && (!hunt.found || point->kind == PROBE_USDT))
        error = search_libraries(&hunt, &places.libraries, false);
    if (!error && !hunt.found)
        error = search_libraries(&hunt, &places.libraries, true);
    if (!error && !hunt.found)
        error = report_absence(&hunt, &places);

    vector_deinit(&hunt.similar);
    return error;
}

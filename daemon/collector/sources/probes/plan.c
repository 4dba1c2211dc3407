#include "daemon/collector/sources/probes/plan.h"

struct probe_end probe_end_of(const struct request *request, size_t probe, size_t number)
{
    const struct probe_definition *definition = &request->probes.items[probe];

    return (struct probe_end){definition, &definition->ends[number], (uint8_t)probe,
                              (uint8_t)number};
}

bool probe_end_is_needed(const struct request *request, struct probe_end end)
{
    return end.number < end.definition->end_count &&
           ((request->measures & MEASURE_TIMELINE) ||
            end.number == probe_definition_weighed_end(end.definition));
}

bool probe_end_takes_stack(const struct request *request, struct probe_end end)
{
    return end.point->takes_stack || !(request->measures & MEASURE_TIMELINE);
}

void probe_plan_begin_end(struct probe_plan *plan, struct probe_end end)
{
    if (end.number == 0 || !(plan->request->measures & MEASURE_TIMELINE))
        plan->names = (struct probe_names){0};
    plan->names.first_of_end = plan->names.count;
    plan->earlier_names = plan->names;
}

int probe_plan_add(struct probe_plan *plan, struct probe_end end, struct planned_site planned,
                   const struct probe_parameters *parameters)
{
    struct probe_site *site = &planned.site;
    struct probe_names names = plan->earlier_names;
    struct probe_mistake mistake;

    if (plan->sites.count == PROBE_SITE_LIMIT)
        return probe_error(-E2BIG, end.definition, end.point->name_at,
                           "the probes attach at more than %d locations; define fewer probes",
                           PROBE_SITE_LIMIT);
    if (!probe_parameters_bind(parameters, end.point, site, &names, &mistake)) {
        probe_mistake_show(end.definition, &mistake);
        return PROBE_MISTAKEN;
    }

    memcpy(planned.names, names.items[names.first_of_end], site->argument_count * PROBE_NAME_SIZE);
    if (names.count > plan->names.count)
        plan->names = names;

    site->probe = end.probe;
    site->end = end.number;
    site->pid = end.point->pid;
    site->is_user = probe_point_is_user(end.point);
    site->takes_stack = probe_end_takes_stack(plan->request, end);
    site->shows_depth = site->is_user && probe_definition_is_call(end.definition);
    if (end.number != probe_definition_weighed_end(end.definition))
        site->weight = PROBE_WEIGHS_NOTHING;
    vector_push(&plan->sites, planned);
    return 0;
}

/* The kernel has no order for two probes of one instruction, as in a function that only returns. */
static void pair_sites(struct probe_plan *plan, size_t first)
{
    struct planned_site *sites = plan->sites.items;

    for (size_t i = first; i < plan->sites.count && sites[i].site.is_user; i++) {
        for (size_t other = i + 1; sites[i].site.end == 0 && other < plan->sites.count; other++) {
            struct planned_site partner = sites[other];
            if (!partner.site.is_user || partner.site.end == 0 || partner.file != sites[i].file ||
                partner.offset != sites[i].offset || partner.site.pid != sites[i].site.pid)
                continue;

            memmove(&sites[i + 2], &sites[i + 1], (other - i - 1) * sizeof(*sites));
            sites[i].site.has_partner = true;
            sites[++i] = partner;
        }
    }
}

int probe_plan_finish_probe(struct probe_plan *plan, const struct probe_definition *definition,
                            size_t first)
{
    struct probe_mistake mistake;
    bool is_all_go = true;

    for (size_t i = first; i < plan->sites.count; i++)
        is_all_go &= plan->sites.items[i].site.is_go;
    for (size_t i = first; i < plan->sites.count; i++)
        plan->sites.items[i].site.shows_goroutine =
            definition->end_count > 1 && (is_all_go || plan->sites.items[i].site.shows_depth);
    pair_sites(plan, first);

    if (!(plan->request->measures & MEASURE_TIMELINE) ||
        probe_names_check_template(&plan->names, definition, &mistake))
        return 0;
    probe_mistake_show(definition, &mistake);
    return PROBE_MISTAKEN;
}

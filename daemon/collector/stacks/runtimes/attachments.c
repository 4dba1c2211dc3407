#include "daemon/collector/stacks/runtimes/attachments.h"

#include "daemon/collector/stacks/runtimes/chain_checks.h"
#include "daemon/collector/stacks/runtimes/chains.h"
#include "lib/base/hash/index.h"
#include "lib/base/hash/mix.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define FAILURES_BEFORE_MESSAGE 20

/* In a process with too many, so that those that it has do not keep changing places. */
#define KEEP_IDLE_RUNTIME SECOND

bool attachments_is_likely(const struct process *process, const struct mapping *mapping)
{
    const char *path = mapping->file ? mapping->file->path : "";

    for (size_t id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (text_starts_with(text_base_name(path), runtimes[id]->library_prefix))
            return true;
    }
    return process->program && strcmp(path, process->program) == 0;
}

/* A process that is still starting may give only the first part of its version. */
static bool is_same(const struct interpreter_status *first, const struct interpreter_status *second)
{
    size_t length = MINIMUM(strlen(first->version), strlen(second->version));

    return strcmp(first->path, second->path) == 0 && first->is_walked == second->is_walked &&
           strncmp(first->version, second->version, length) == 0 &&
           strchr(".", first->version[length]) && strchr(".", second->version[length]);
}

size_t attachments_list(struct attachments *attachments, const char *path,
                        const struct runtime_facts *facts)
{
    struct interpreter added = {
        .status = {.is_walked = facts->is_walkable != 0, .runtime = facts->runtime}};

    snprintf(added.status.path, sizeof(added.status.path), "%s", path);
    memcpy(added.status.version, facts->version,
           strnlen(facts->version, sizeof(added.status.version) - 1));
    vector_for_each(&attachments->interpreters, seen) {
        if (!is_same(&seen->status, &added.status))
            continue;
        if (strlen(added.status.version) > strlen(seen->status.version))
            seen->status = added.status;
        return (size_t)(seen - attachments->interpreters.items) + 1;
    }
    if (attachments->interpreters.count == INTERPRETER_LIMIT)
        return 0;

    if (!facts->is_walkable)
        log_message("%s is %s %s, whose frames smolder cannot read, so it shows only native "
                    "frames; %s are supported",
                    path, runtime_words[facts->runtime].language, added.status.version,
                    runtimes[facts->runtime]->supported_versions);
    vector_push(&attachments->interpreters, added);
    return attachments->interpreters.count;
}

struct runtime_process attachments_describe(const struct stacks *stacks,
                                            const struct process_runtime *own)
{
    struct runtime_process process = {own->attachment.facts.runtime, own->mark,
                                      stacks_tenant(stacks)};

    runtimes[process.runtime]->attach(&own->attachment, &process);
    return process;
}

static void teach_bpf(struct attachments *attachments, struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;
    struct runtime_list_key own_key = {record->lineage, record->task.pid};
    struct runtime_list list = {0};
    size_t count = 0;

    vector_for_each(&stacks->process->runtimes, own) {
        if (!own->attachment.facts.is_walkable || !chains_is_loaded(stacks, own))
            continue;

        struct runtime_process entry = attachments_describe(stacks, own);
        kernel_map_set(&attachments->processes_map,
                       &(struct runtime_process_key){record->lineage, own->mark}, &entry);
        list.marks[count++] = own->mark;
    }

    /* The list that BPF had did not serve, so others of the lineage may load different runtimes. */
    if (record->chain_count > 0)
        kernel_map_set(&attachments->lists_map, &own_key, &list);
    else if (stacks->origin == STACKS_FROM_BPF)
        kernel_map_remove(&attachments->lists_map, &own_key);
    kernel_map_set(&attachments->lists_map, &(struct runtime_list_key){record->lineage}, &list);
    stacks->work.has_taught_runtimes = true;
}

static bool was_walked(const struct stacks *stacks, const struct process_runtime *own)
{
    vector_for_each(&stacks->chains, chain) {
        if (chain->mark == own->mark)
            return true;
    }
    return false;
}

static bool may_give_way(const struct stacks *stacks, const struct process_runtime *own)
{
    return !own->entered_at || own->entered_at + KEEP_IDLE_RUNTIME < stacks->record.time ||
           !chains_is_loaded(stacks, own);
}

/* The one with that bias, or a new and zeroed one, or one to replace, or NULL. */
static struct process_runtime *find_place(const struct stacks *stacks, uint64_t bias,
                                          bool may_replace)
{
    struct process *process = stacks->process;

    vector_for_each(&process->runtimes, own) {
        if (own->attachment.bias == bias)
            return own;
    }
    if (process->runtimes.count < RUNTIME_ATTACHMENT_LIMIT) {
        vector_push(&process->runtimes, (struct process_runtime){0});
        return &process->runtimes.items[process->runtimes.count - 1];
    }

    vector_for_each(&process->runtimes, own) {
        if (may_replace && may_give_way(stacks, own))
            return own;
    }
    return NULL;
}

static void note_entry(struct stacks *stacks, struct process_runtime *own)
{
    own->entered_at = MAXIMUM(own->entered_at, stacks->record.time);
    for (size_t i = 0; i < RUNTIME_ATTACHMENT_LIMIT; i++) {
        struct runtime_chain *entered = &stacks->work.entered[i];

        if (!entered->mark || entered->mark == own->mark) {
            entered->mark = own->mark;
            entered->runtime = (uint16_t)own->attachment.facts.runtime;
            return;
        }
    }
    stacks->work.crowded_runtime = own->attachment.facts.runtime;
}

static void meet(struct attachments *attachments, struct stacks *stacks,
                 const struct mapping *mapping, const struct file *file, bool is_entered)
{
    const struct runtime_facts *facts = file ? file->runtime : NULL;
    if (!facts || runtime_words[facts->runtime].is_stepped ||
        (facts->is_walkable &&
         facts->code_offset + mapping->bias - mapping->begin >= mapping->end - mapping->begin))
        return;

    struct process_runtime *own = find_place(stacks, mapping->bias, is_entered);
    if (!own) {
        if (is_entered)
            stacks->work.crowded_runtime = facts->runtime;
        return;
    }

    if (own->file != file->handle || own->attachment.bias != mapping->bias) {
        *own = (struct process_runtime){
            .attachment = {*facts, mapping->bias},
            .mark = hash_mix(mapping->bias, hash_bytes(facts, sizeof(*facts))) | 1,
            .file = file->handle,
            .inode = mapping->file->inode,
            .place = attachments_list(attachments, mapping->file->path, facts),
        };
        stacks->work.has_taught_runtimes = false;
        stacks->process->view.is_dirty |=
            facts->hints.loop.end && stacks->process->view.mappings.items;
    }
    own->address = facts->is_walkable ? facts->code_offset + mapping->bias : mapping->begin;
    if (is_entered)
        note_entry(stacks, own);

    if (facts->is_walkable && !stacks->work.has_taught_runtimes && stacks->origin != STACKS_GIVEN &&
        !was_walked(stacks, own))
        teach_bpf(attachments, stacks);
}

void attachments_enter(struct attachments *attachments, struct stacks *stacks,
                       const struct mapping *mapping, const struct file *file)
{
    meet(attachments, stacks, mapping, file, true);
}

void attachments_notice(struct attachments *attachments, struct stacks *stacks,
                        const struct mapping *mapping, const struct file *file)
{
    meet(attachments, stacks, mapping, file, false);
}

static void review(struct attachments *attachments, const struct stacks *stacks,
                   const struct chain *chain)
{
    const struct runtime_words *words = &runtime_words[chain->runtime];
    struct process_runtime *own = chains_find_runtime(stacks, chain);
    if (!own || chain->status == RUNTIME_AMBIGUOUS)
        return;

    if (!own->attachment.facts.is_walkable) {
        attachments->incidents->counts[words->unknown_version]++;
        return;
    }
    if (chain->frames.count > 0) {
        own->failure_streak = 0;
        return;
    }
    if (chain->status == RUNTIME_COMPLETE && !chains_is_running(stacks, chain))
        return;

    /* A process's first sample, or one that catches a frame half made, is not worth a message. */
    attachments->incidents->counts[words->unreadable]++;
    own->failure_streak += chain->was_walked;
    struct interpreter *interpreter =
        own->place ? &attachments->interpreters.items[own->place - 1] : NULL;
    if (!interpreter || interpreter->has_reported_failure ||
        own->failure_streak < FAILURES_BEFORE_MESSAGE)
        return;

    interpreter->has_reported_failure = true;
    log_message(
        "cannot read the %s frames of process %u (%s), so smolder shows only native frames; the "
        "process may be swapped out, or its interpreter may be an unusual build",
        words->language, stacks->record.task.pid, interpreter->status.path);
}

/* One that the native frames are in, and that had no place or lost it while the stacks waited. */
static enum runtime_id find_crowded(const struct stacks *stacks)
{
    for (size_t i = 0; i < RUNTIME_ATTACHMENT_LIMIT; i++) {
        const struct runtime_chain *entered = &stacks->work.entered[i];
        bool is_kept = !entered->mark;

        vector_for_each(&stacks->process->runtimes, own)
            is_kept |= own->mark == entered->mark;
        if (!is_kept)
            return entered->runtime;
    }
    return stacks->work.crowded_runtime;
}

void attachments_check(struct attachments *attachments, struct stacks *stacks)
{
    enum runtime_id crowded = find_crowded(stacks);
    bool is_counted =
        stacks->origin != STACKS_GIVEN && !(stacks->record.flags & SAMPLE_INTRODUCTION);

    chain_checks_apply(stacks);
    for (size_t i = 0; is_counted && i < stacks->chains.count; i++)
        review(attachments, stacks, &stacks->chains.items[i]);

    if (crowded) {
        vector_push(&stacks->chains, (struct chain){crowded, .status = RUNTIME_UNREADABLE});
        attachments->incidents->counts[runtime_words[crowded].unreadable] += is_counted;
    }
}

#include "daemon/collector/stacks/attachments.h"

#include "lib/base/hash/mix.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define FAILURES_BEFORE_MESSAGE 20

bool attachments_is_likely(const struct process *process, const struct mapping *mapping)
{
    const char *path = mapping->file ? mapping->file->path : "";

    for (size_t id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (text_starts_with(text_base_name(path), runtimes[id]->library_prefix))
            return true;
    }
    return process->program && strcmp(path, process->program) == 0;
}

/* Returns its place in the list, from 1, or 0 if the list is full. */
static size_t list(struct attachments *attachments, const char *path,
                   const struct runtime_facts *facts)
{
    const struct runtime *runtime = runtimes[facts->runtime];
    struct interpreter added = {.status.is_walked = facts->is_walkable != 0};

    snprintf(added.status.path, sizeof(added.status.path), "%s", path);
    memcpy(added.status.version, facts->version,
           strnlen(facts->version, sizeof(added.status.version) - 1));
    vector_for_each(&attachments->interpreters, seen) {
        if (memcmp(&seen->status, &added.status, sizeof(added.status)) == 0)
            return (size_t)(seen - attachments->interpreters.items) + 1;
    }
    if (attachments->interpreters.count == INTERPRETER_LIMIT)
        return 0;

    if (!facts->is_walkable)
        log_message(
            "%s is %s %s, which smolder cannot walk, so it shows native frames; %s are supported",
            path, runtime->language, added.status.version, runtime->supported_versions);
    vector_push(&attachments->interpreters, added);
    return attachments->interpreters.count;
}

struct runtime_process attachments_describe(const struct stacks *stacks)
{
    const struct process_runtime *own = stacks->process->runtime;
    struct runtime_process process = {own->attachment.facts.runtime, own->mark,
                                      stacks_tenant(stacks)};

    runtimes[process.runtime]->attach(&own->attachment, &process);
    return process;
}

void attachments_meet(struct attachments *attachments, struct stacks *stacks,
                      const struct mapping *mapping, const struct file *file)
{
    const struct runtime_facts *facts = file ? file->runtime : NULL;
    struct process *process = stacks->process;
    if (!facts || (facts->is_walkable && facts->code_offset + mapping->bias - mapping->begin >=
                                             mapping->end - mapping->begin))
        return;

    uint64_t mark = hash_mix(mapping->bias, file->handle) | 1;
    if (!process->runtime || process->runtime->mark != mark) {
        struct process_runtime own = {
            {*facts, mapping->bias}, mark, list(attachments, mapping->file->path, facts)};

        free(process->runtime);
        process->runtime = memory_copy(&own, sizeof(own));
    }

    if (facts->is_walkable && stacks->record.runtime_mark != mark &&
        !stacks->work.has_taught_runtime && stacks->origin != STACKS_GIVEN) {
        struct runtime_process entry = attachments_describe(stacks);

        kernel_map_set(&attachments->processes_map, &stacks->record.lineage, &entry);
        stacks->work.has_taught_runtime = true;
    }
}

static void review(struct attachments *attachments, const struct stacks *stacks,
                   struct process_runtime *own)
{
    const struct runtime *runtime = runtimes[own->attachment.facts.runtime];

    if (!own->attachment.facts.is_walkable) {
        attachments->incidents->counts[runtime->losses.unknown_version]++;
        return;
    }
    if (stacks->runtime_frames.count > 0) {
        own->failure_streak = 0;
        return;
    }
    if (stacks->record.runtime_status == RUNTIME_COMPLETE && stacks_count_loops(stacks) == 0)
        return;

    /* A process's first sample, or one that catches a frame half made, is not worth a message. */
    attachments->incidents->counts[runtime->losses.unreadable]++;
    own->failure_streak += stacks->record.runtime != RUNTIME_NONE;
    struct interpreter *interpreter =
        own->place ? &attachments->interpreters.items[own->place - 1] : NULL;
    if (!interpreter || interpreter->has_reported_failure ||
        own->failure_streak < FAILURES_BEFORE_MESSAGE)
        return;

    interpreter->has_reported_failure = true;
    log_message("cannot read the %s frames of process %u (%s), so it shows native frames; "
                "its memory may be swapped out, or its build unusual",
                runtime->language, stacks->record.task.pid, interpreter->status.path);
}

void attachments_check(struct attachments *attachments, struct stacks *stacks)
{
    const struct runtime *runtime = stacks_runtime(stacks);
    if (!runtime)
        return;

    struct runtime_stacks view = stacks_for_runtime(stacks);
    if (view.attachment)
        stacks->record.runtime_status = (uint16_t)runtime->check(&view);

    if (stacks->record.runtime_status == RUNTIME_AMBIGUOUS) {
        stacks->runtime_frames.count = 0;
        stacks->loss = runtime->losses.ambiguous;
    } else if (stacks->process->runtime && stacks->origin != STACKS_GIVEN &&
               !(stacks->record.flags & SAMPLE_INTRODUCTION)) {
        review(attachments, stacks, stacks->process->runtime);
    }
}

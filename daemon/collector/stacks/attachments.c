#include "daemon/collector/stacks/attachments.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/runtime/python/eval_frames.h"

#define FAILURES_BEFORE_MESSAGE 20

bool interpreters_is_likely(const struct process *process, const struct mapping *mapping)
{
    const char *path = mapping->file ? mapping->file->path : "";

    return text_starts_with(text_base_name(path), "libpython") ||
           (process->program && strcmp(path, process->program) == 0);
}

static void describe_version(const struct python_facts *facts, char *text, size_t size)
{
    unsigned minor = facts->version >> 16 & 0xff;

    if (facts->version == PYTHON_VERSION_OLD)
        snprintf(text, size, "before 3.8");
    else if (minor < 11)
        snprintf(text, size, "3.%u", minor);
    else
        snprintf(text, size, "%u.%u.%u%s%s", facts->version >> 24, minor,
                 facts->version >> 8 & 0xff, facts->is_free_threaded ? "t" : "",
                 (facts->version & 0xf0) == 0xf0 ? "" : " prerelease");
}

/* Returns its place in the list, from 1, or 0 if the list is full. */
static size_t list(struct interpreters *interpreters, const char *path,
                   const struct python_facts *facts)
{
    struct interpreter added = {.status.is_walked = facts->is_walkable};

    snprintf(added.status.path, sizeof(added.status.path), "%s", path);
    describe_version(facts, added.status.version, sizeof(added.status.version));
    vector_for_each(&interpreters->seen, seen) {
        if (memcmp(&seen->status, &added.status, sizeof(added.status)) == 0)
            return (size_t)(seen - interpreters->seen.items) + 1;
    }
    if (interpreters->seen.count == INTERPRETER_LIMIT)
        return 0;

    if (!facts->is_walkable)
        log_message("%s is Python %s, which smolder cannot walk, so it shows native frames; "
                    "CPython 3.8 to 3.15 are supported",
                    path, added.status.version);
    vector_push(&interpreters->seen, added);
    return interpreters->seen.count;
}

void interpreters_meet(struct interpreters *interpreters, struct stacks *stacks,
                       const struct mapping *mapping, const struct file *file)
{
    const struct python_facts *facts = file ? file->python : NULL;
    struct process_python *python = &stacks->process->python;

    /* The places are relative to the segment that the eval loop is in. */
    if (!facts || (facts->is_walkable && facts->loop.begin + mapping->bias - mapping->begin >=
                                             mapping->end - mapping->begin))
        return;

    if (python->file != file->handle || python->bias != mapping->bias) {
        *python = (struct process_python){
            .file = file->handle,
            .is_walkable = facts->is_walkable,
            .minor_version = facts->layout.minor_version,
            .bias = mapping->bias,
            .loop = facts->loop,
            .cold_loop = facts->cold_loop,
            .wrapper = facts->wrapper,
            .jit_entry = facts->jit_entry,
            .place = list(interpreters, mapping->file->path, facts),
        };
    }

    struct python_process entry = interpreters_place(facts, mapping->bias);
    if (facts->is_walkable && stacks->record.python_runtime != entry.runtime &&
        !stacks->work.has_taught_python && stacks->origin != STACKS_GIVEN) {
        kernel_map_set(&interpreters->processes_map, &stacks->record.lineage, &entry);
        stacks->work.has_taught_python = true;
    }
}

void interpreters_review(struct interpreters *interpreters, const struct stacks *stacks,
                         uint64_t incidents[LOSS_COUNT])
{
    struct process_python *python = &stacks->process->python;

    /* An ambiguous stack is marked as such. */
    if ((stacks->record.flags & SAMPLE_INTRODUCTION) ||
        stacks->record.python_status == PYTHON_AMBIGUOUS)
        return;

    incidents[LOSS_PYTHON_UNKNOWN] += python->file && !python->is_walkable;
    if (stacks->python_frames.count > 0)
        python->failure_streak = 0;
    if (!python->is_walkable || stacks->python_frames.count > 0 ||
        (stacks->record.python_status == PYTHON_COMPLETE && eval_frames_count_loops(stacks) == 0))
        return;

    /* A process's first stacks, or one that catches a frame half made, is not worth a message. */
    incidents[LOSS_PYTHON_UNREADABLE]++;
    python->failure_streak += stacks->record.python_runtime != 0;
    struct interpreter *interpreter =
        python->place ? &interpreters->seen.items[python->place - 1] : NULL;
    if (!interpreter || interpreter->has_reported_failure ||
        python->failure_streak < FAILURES_BEFORE_MESSAGE)
        return;

    interpreter->has_reported_failure = true;
    log_message("cannot read the Python frames of process %u (%s), so it shows native frames; "
                "its memory may be swapped out, or its build unusual",
                stacks->record.task.pid, interpreter->status.path);
}

struct python_process interpreters_place(const struct python_facts *facts, uint64_t bias)
{
    return (struct python_process){
        .runtime = facts->runtime + bias,
        .code_type = facts->code_type + bias,
        .loop = {facts->loop.begin + bias, facts->loop.end + bias},
        .cold_loop = {facts->cold_loop.begin + bias, facts->cold_loop.end + bias},
        .layout = facts->layout,
    };
}

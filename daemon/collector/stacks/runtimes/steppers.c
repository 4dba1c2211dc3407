#include "daemon/collector/stacks/runtimes/steppers.h"

#include <sys/random.h>

/* No runtime can free a running function, and load another in its place, as quickly as this. */
#define SHORTEST_REPLACEMENT MILLISECOND

/* While the survey is awaited, BPF leaves the whole of each stack to the unwinder. */
static void teach_bpf(struct process *process)
{
    const struct process_stepper *own = steppers_find(process);

    walk_view_set_stepper(&process->view, own ? &own->stepper : NULL,
                          own && own->survey == SURVEY_DONE);
}

static struct process_stepper *create(struct files *files, const struct mapping *mapping,
                                      const struct runtime_facts *facts)
{
    struct process_stepper *own = NEW(struct process_stepper);

    *own = (struct process_stepper){
        .facts = *facts,
        .bias = mapping->bias,
        .original = mapped_file_retain(mapping->file),
        .handle = ++files->last_handle,
        .stepper.runtime = facts->runtime,
        .survey = facts->is_walkable ? SURVEY_TOO_EARLY : SURVEY_UNSUPPORTED,
    };

    /* A tenant that could guess another's keys could choose the names of its functions. */
    if (getrandom(&own->stepper.mark, sizeof(own->stepper.mark), 0) < 0)
        abort();
    own->stepper.mark |= 1;
    return own;
}

/* A runtime may map part of its file a second time, where the bias leads to none of its data. */
static bool is_original(const struct process *process, const struct mapping *mapping)
{
    vector_for_each(&process->space->current, other) {
        if (other->file && other->file->inode == mapping->file->inode &&
            other->end - other->begin > mapping->end - mapping->begin)
            return false;
    }
    return true;
}

void steppers_meet(struct attachments *attachments, struct process *process,
                   const struct mapping *mapping, const struct file *file)
{
    if (!file || !file->runtime || !runtime_words[file->runtime->runtime].is_stepped)
        return;

    if (!process->stepper) {
        if (!is_original(process, mapping))
            return;

        process->stepper = create(attachments->files, mapping, file->runtime);
        attachments->stepper_met_at = clock_now();
        if (file->runtime->is_walkable)
            stepper_loader_request(&attachments->stepper_loader, file->runtime->runtime);
        else
            attachments_list(attachments, mapping->file->path, file->runtime);
    }

    /* A file that has been forgotten comes back with a new handle. */
    struct process_stepper *own = process->stepper;
    if (own->stepper.file != file->handle && own->original->inode == mapping->file->inode) {
        own->stepper.file = file->handle;
        teach_bpf(process);
    }
}

struct stepper_job steppers_describe(const struct stacks *stacks)
{
    const struct process_stepper *own = stacks->process->stepper;

    return (struct stepper_job){
        .facts = own->facts,
        .bias = own->bias,
        .mark = own->stepper.mark,
        .handle = own->handle,
        .file = own->stepper.file,
        .tid = stacks->record.task.tid,
        .wants_survey = own->survey == SURVEY_TOO_EARLY,
        .is_stopped = stacks->origin == STACKS_OF_STOPPED_THREAD,
    };
}

int steppers_take_survey(struct attachments *attachments, struct process *process,
                         struct cursor bytes)
{
    struct survey survey = cursor_value(&bytes, struct survey);
    struct process_stepper *own = process->stepper;

    if (bytes.failed || !own || survey.result > SURVEY_UNSUPPORTED)
        return -EBADMSG;
    if (own->survey != SURVEY_TOO_EARLY || survey.result == SURVEY_TOO_EARLY)
        return 0;

    survey.stepper.mark = own->stepper.mark;
    survey.stepper.runtime = own->stepper.runtime;
    survey.stepper.file = own->stepper.file;
    own->stepper = survey.stepper;
    own->survey = (enum survey_result)survey.result;
    teach_bpf(process);

    own->facts.is_walkable = own->survey == SURVEY_DONE;
    memcpy(own->facts.version, survey.version, RUNTIME_VERSION_SIZE - 1);
    attachments_list(attachments, own->original->path, &own->facts);
    return 0;
}

void steppers_withdraw_doubtful(const struct functions *functions, struct stacks *stacks,
                                size_t count, uint64_t replaced_until)
{
    size_t total = stacks->stepped_frames.count;
    uint64_t time = stacks->record.time;

    if (!stacks->process->stepper || stacks->origin == STACKS_OF_STOPPED_THREAD ||
        replaced_until < time + SHORTEST_REPLACEMENT)
        return;

    /* Code that was there both before and after the sample was there all along. */
    for (size_t i = total - MINIMUM(count, total); i < total; i++) {
        struct stepped_frame *frame = &stacks->stepped_frames.items[i];
        uint64_t key = stepped_frame_key(frame, stacks->process->stepper->stepper.mark);

        if (frame->address && !functions_had(functions, key, time))
            *frame = (struct stepped_frame){STEPPED_UNKNOWN};
    }
}

/* Whether a frame that no stepper has seen is in code that runs the program's functions. */
static bool has_unstepped_frame(const struct stacks *stacks, const struct process_stepper *own)
{
    vector_for_each(&stacks->user_frames, frame) {
        const struct mapping *mapping = stacks_mapping(stacks, frame->address);

        if (frame->is_stepped || !mapping)
            continue;
        if (!mapping->file ||
            (mapping->file->inode == own->original->inode &&
             frame->address - mapping->bias - own->facts.code_offset < own->facts.built_in_size))
            return true;
    }
    return false;
}

void steppers_check(struct incidents *incidents, struct stacks *stacks)
{
    const struct process_stepper *own = stacks->process->stepper;
    if (!own || stacks->origin == STACKS_GIVEN)
        return;

    const struct runtime_words *words = &runtime_words[own->facts.runtime];
    if (stacks->record.status == UNWIND_BAD_FRAME)
        stacks->loss = stacks->loss ?: words->cut_short;

    if ((own->survey == SURVEY_DONE && !stacks->work.lacked_stepper) || stacks->process->perf_map ||
        !has_unstepped_frame(stacks, own))
        return;

    stacks->loss = words->cut_short;
    if (!(stacks->record.flags & SAMPLE_INTRODUCTION))
        incidents->counts[own->survey == SURVEY_UNSUPPORTED ? words->unknown_version
                                                            : words->unreadable]++;
}

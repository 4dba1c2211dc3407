#include "daemon/inspector/stepping.h"

#include "lib/base/clock.h"

/* The collector asks again for the frames that an answer had no room for. */
#define ANSWER_SIZE (2U << 20)

struct surveyed_process {
    const struct stepper_reader *reader;
    void *notes;
    struct survey survey;
};

static struct remote remote;

static bool fetch(void *memory, void *destination, size_t size, uint64_t address)
{
    return pread(*(const int *)memory, destination, size, (off_t)address) == (ssize_t)size;
}

static void destroy_process(void *derived)
{
    struct surveyed_process *process = derived;

    process->reader->destroy_notes(process->notes);
    free(process);
}

static struct cached_file *find_process(struct cache *cache, const struct stepper_job *job,
                                        const struct stepper_reader *reader)
{
    struct cached_file *cached = cache_find(cache, job->handle);
    if (cached)
        return cached;

    struct surveyed_process *process = NEW(struct surveyed_process);
    process->reader = reader;
    process->notes = reader->create_notes(&job->facts, job->bias);
    process->survey.result = SURVEY_TOO_EARLY;
    memcpy(process->survey.version, job->facts.version, RUNTIME_VERSION_SIZE);

    cached = cache_open(cache, job->handle, -1);
    cached->derived = process;
    cached->destroy_derived = destroy_process;
    /* It holds no file open, so it is kept for longest. */
    cached->parse_time = SECOND;
    return cached;
}

bool stepping_begin(struct stepping *stepping, struct cache *cache, int socket,
                    const struct stepper_job *job, int memory)
{
    *stepping =
        (struct stepping){runtime_stepper_reader(job->facts.runtime), .memory = memory, job->tid};
    if (!stepping->reader)
        return false;

    stepping->process = find_process(cache, job, stepping->reader);
    struct surveyed_process *process = stepping->process->derived;
    struct survey *survey = &process->survey;

    remote_init(&remote, fetch, &stepping->memory);
    if (survey->result == SURVEY_TOO_EARLY)
        survey->result =
            stepping->reader->survey(process->notes, &remote, &survey->stepper, survey->version);
    if (job->wants_survey)
        channel_send(socket, INSPECTOR_SURVEYED, survey, sizeof(*survey));

    stepping->late = (struct late_step){{survey->stepper, .is_late = true}, .remote = &remote};
    stepping->late.step.is_stopped = job->is_stopped;
    stepping->late.step.stepper.mark = job->mark;
    stepping->late.step.stepper.runtime = job->facts.runtime;
    stepping->late.step.stepper.file = job->file;
    return survey->result == SURVEY_DONE;
}

void stepping_end(struct stepping *stepping)
{
    if (stepping->process) {
        const struct surveyed_process *process = stepping->process->derived;

        stepping->process->derived_size = stepping->reader->measure_notes(process->notes);
    }
    vector_deinit(&stepping->frames);
}

enum unwind_status stepping_step(struct stepping *stepping, const struct walk_mapping *mapping,
                                 struct unwind_state *state, struct unwind_frame *frame)
{
    struct step *step = &stepping->late.step;
    if (!step_begin(step, state, mapping->is_anonymous, mapping->file, mapping->bias))
        return UNWIND_NEED_RULE;

    enum unwind_status status = stepping->reader->step(step);
    if (status == UNWIND_NEED_RULE)
        return status;

    step_end(step, state, frame);
    if (step->is_stepped)
        vector_push(&stepping->frames, step->frame);
    return status;
}

uint64_t stepping_find_replacement(struct stepping *stepping)
{
    struct surveyed_process *process = stepping->process->derived;
    struct thread_frames found = {stepping->tid, stepping->frames.items, stepping->frames.count,
                                  &stepping->late.step};

    remote_forget(&remote);
    return stepping->reader->find_replacement(process->notes, &remote, found);
}

static void describe(struct stepping *stepping, const struct stepped_frame *frame, uint64_t mark,
                     struct buffer *answer)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};
    const struct surveyed_process *process = stepping->process->derived;

    if (!stepping->reader->describe(process->notes, &remote, frame, &function))
        runtime_function_deinit(&function);
    runtime_function_encode(&function, stepped_frame_key(frame, mark), answer);
}

int stepping_describe(struct cache *cache, int socket, struct message *message)
{
    struct cursor body = message_cursor(message);
    struct stepper_job job = cursor_value(&body, struct stepper_job);
    AUTO_BUFFER struct buffer answer = {0};
    struct stepping stepping;

    if (body.failed || message->descriptors.count != 1)
        return -EBADMSG;

    bool is_surveyed = stepping_begin(&stepping, cache, socket, &job, message_descriptor(message));
    while (is_surveyed && body.left > 0 && answer.count < ANSWER_SIZE) {
        struct stepped_frame frame = cursor_value(&body, struct stepped_frame);

        describe(&stepping, &frame, job.mark, &answer);
        vector_push(&stepping.frames, frame);
    }

    /* The sooner a replacement is seen, the fewer samples it leaves in doubt. */
    if (is_surveyed)
        stepping_find_replacement(&stepping);
    stepping_end(&stepping);

    message_close_descriptors(message);
    return channel_send(socket, INSPECTOR_DESCRIBE_CODE, answer.items, answer.count);
}

/*
 * The interface for the half of a language runtime's support that parses a tenant's files and
 * memory. Only an inspector calls it. runtime.h has the other half.
 */
#pragma once

#include "lib/runtime/function.h"
#include "lib/runtime/remote.h"
#include "lib/runtime/stepper.h"
#include "lib/unwind/source.h"

struct step;
struct task_reader;

struct thread_frames {
    uint32_t tid;
    const struct stepped_frame *items;
    size_t count;
    /* As the last step has left it. Its room is 0 if there was none. */
    struct step *step;
};

/*
 * For a runtime whose frames are on the native stack. `notes` is what the reader keeps about one
 * process. It may be destroyed between any two jobs, and is then made and surveyed again.
 */
struct stepper_reader {
    /* The bias is that of the mapping that has the facts' `code_offset`. */
    void *(*create_notes)(const struct runtime_facts *facts, uint64_t bias);
    void (*destroy_notes)(void *notes);
    size_t (*measure_notes)(const void *notes);

    /*
     * Fills in the stepper's ranges and detail. The functions below are called only after this has
     * succeeded. It may improve on the version, which is text of RUNTIME_VERSION_SIZE bytes.
     */
    enum survey_result (*survey)(void *notes, struct remote *remote,
                                 struct runtime_stepper *stepper, char *version);
    /* The runtime's PREFIX_step. */
    enum unwind_status (*step)(struct step *step);
    /* Describes every position in a frame's code. Returns false if that code is no longer there. */
    bool (*describe)(void *notes, struct remote *remote, const struct stepped_frame *frame,
                     struct runtime_function *function);
    /*
     * A late step may find code that has taken the place of the sample's. This is called at the end
     * of every job. It returns the latest time at which the frames' code may have replaced other
     * code, or 0 if it cannot have.
     */
    uint64_t (*find_replacement)(void *notes, struct remote *remote, struct thread_frames found);
};

struct runtime_reader {
    /* Returns whether the file holds this runtime. If so, it fills in all but `runtime`. */
    bool (*recognise)(const struct unwind_source *source, struct runtime_facts *facts);
    /* The runtime's frames stand for these functions where they are inlined. It ends with NULL. */
    const char *const *hidden_names;

    /* For a runtime with a chain of frames. Takes the bytes of a function_record. */
    void (*decode)(struct cursor bytes, struct runtime_function *function);
    /* For one with a stepper. */
    const struct stepper_reader *stepper;
    /* For one that has suspended tasks (tasks.h), or else NULL. */
    const struct task_reader *tasks;
};

#define READER_DECLARATION(X, ID, prefix, ...) extern const struct runtime_reader prefix##_reader;
RUNTIMES(READER_DECLARATION, )

struct runtime_facts runtime_recognise(const struct unwind_source *source);

/* An unknown runtime's function has no name. */
void runtime_decode(uint32_t runtime, struct cursor bytes, struct runtime_function *function);

/* NULL unless there is such a runtime, and it has a stepper. */
const struct stepper_reader *runtime_stepper_reader(uint32_t runtime);

/* NULL unless there is such a runtime, and it has suspended tasks. */
const struct task_reader *runtime_task_reader(uint32_t runtime);

bool runtime_hides_inlined(const char *name);

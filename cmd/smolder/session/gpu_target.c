#include "cmd/smolder/session/gpu_target.h"

#include "cmd/smolder/session/installation.h"
#include "lib/base/log.h"

#define STATUS_LIMIT 1024

bool gpu_target_is_wanted(const struct capture_settings *settings)
{
    return profile_types_has(&settings->types, PROFILE_TYPE_GPU) ||
           profile_types_has(&settings->types, PROFILE_TYPE_GPU_IDLE);
}

/* Not by LD_PRELOAD, which would make a child that is 32-bit, or built on musl, complain. */
int gpu_target_set_environment(void)
{
    AUTO_FREE char *near = installation_path(INSTALLATION_SHIM);
    AUTO_FREE char *shim = realpath(near, NULL);

    if (!shim)
        return log_error(-errno, "cannot find %s: %m; build or install smolder again", near);

    /* Another tool that the user has named keeps its place, and the summary then says so. */
    setenv("CUDA_INJECTION64_PATH", shim, false);
    setenv("NVTX_INJECTION64_PATH", shim, false);
    return 0;
}

static void note(struct gpu_statuses *statuses, const struct gpu_status *status)
{
    vector_for_each(statuses, known) {
        if (known->pid == status->pid && (!known->has_ended || known->state == status->state)) {
            *known = *status;
            return;
        }
    }

    if (statuses->count < STATUS_LIMIT / 2 ||
        (statuses->count < STATUS_LIMIT && status->state != GPU_RECORDED))
        vector_push(statuses, *status);
}

void gpu_target_note(struct gpu_statuses *statuses, const struct collector_status *status)
{
    for (size_t i = 0; i < MINIMUM(status->gpu_process_count, (uint64_t)GPU_STATUS_LIMIT); i++)
        note(statuses, &status->gpu_processes[i]);
}

void gpu_target_report(const struct gpu_statuses *statuses)
{
    vector_for_each(statuses, status) {
        AUTO_BUFFER struct buffer explanation = {0};

        gpu_status_explain(status, &explanation);
        if (explanation.count > 0)
            log_message("process %u (%s) %s", status->pid, status->comm, buffer_text(&explanation));
    }

    if (statuses->count == 0)
        log_message("no process of the target was seen to use CUDA");
}

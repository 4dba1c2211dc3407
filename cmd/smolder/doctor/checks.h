/* What smolder doctor looks at. Each check adds its findings, and changes nothing on the host. */
#pragma once

#include "lib/base/buffer.h"

enum verdict {
    VERDICT_OK,
    /* Not tried, or not there, and profiling does not need it. */
    VERDICT_ABSENT,
    /* Profiling works, but with less. */
    VERDICT_LIMITED,
    VERDICT_FAILED,
};

struct finding {
    const char *subject;
    enum verdict verdict;
    char *text;
    /* NULL if there is nothing to do. */
    const char *remedy;
};

struct findings {
    VECTOR_FIELDS(struct finding);
};

/* The subject and the remedy must outlive the findings. */
PRINTF_LIKE(5)
void findings_add(struct findings *findings, const char *subject, enum verdict verdict,
                  const char *remedy, const char *format, ...);

void doctor_check_kernel(struct findings *findings);
void doctor_check_gpu(struct findings *findings);

/* These ask our other programs, so that the answer is the one that they would act on. */
void doctor_check_sampling(struct findings *findings);
void doctor_check_daemon(struct findings *findings, const char *configuration);

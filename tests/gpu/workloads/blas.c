/*
 * Preloaded into PyTorch's CPU build, makes each matrix product a launch on the double. In a
 * backward pass it launches from a thread of its own, as the engine does for a GPU.
 */
#include <pthread.h>
#include <stddef.h>

#include "tests/gpu/double/double.h"

/* The program sets and reads these. */
int blas_is_in_backward;
int blas_launch_count;

void sgemm_(void);

static void *launch(void *duration)
{
    blas_launch_count++;
    cudaLaunchKernel("sgemm", (uintptr_t)duration, 0);
    return NULL;
}

/* It computes nothing. */
void sgemm_(void)
{
    pthread_t thread;

    if (!blas_is_in_backward)
        launch((void *)1);
    else if (pthread_create(&thread, NULL, launch, (void *)1000) == 0)
        pthread_join(thread, NULL);
}

#include "lib/history/keeper.h"

#include <malloc.h>

#include "lib/base/clock.h"

static void *save(void *context)
{
    struct keeper *keeper = context;

    for (bool is_last = false; !is_last;) {
        sem_wait(&keeper->has_window);
        is_last = keeper->is_stopping;
        history_save(keeper->history);
        sem_post(&keeper->has_saved);
    }
    return NULL;
}

static void *tidy(void *context)
{
    struct keeper *keeper = context;

    history_check_newest(keeper->history);
    while (!keeper->is_stopping) {
        /* A rollup needs far more memory than is wanted until the next. */
        if (history_tidy(keeper->history, clock_read(CLOCK_REALTIME)))
            malloc_trim(0);
        else
            sem_wait(&keeper->has_saved);
    }
    return NULL;
}

void keeper_start(struct keeper *keeper, struct history *history)
{
    *keeper = (struct keeper){.history = history};
    sem_init(&keeper->has_window, 0, 0);
    sem_init(&keeper->has_saved, 0, 0);

    if (pthread_create(&keeper->saver, NULL, save, keeper) ||
        pthread_create(&keeper->tidier, NULL, tidy, keeper))
        abort();
}

void keeper_add(struct keeper *keeper, struct profile *window)
{
    history_add(keeper->history, window);
    sem_post(&keeper->has_window);
}

void keeper_stop(struct keeper *keeper)
{
    keeper->is_stopping = true;
    sem_post(&keeper->has_window);
    pthread_join(keeper->saver, NULL);
    pthread_join(keeper->tidier, NULL);
    sem_destroy(&keeper->has_window);
    sem_destroy(&keeper->has_saved);
}

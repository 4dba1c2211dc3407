/*
 * The two threads that do a history's slow work. One saves windows and the other tidies, so a
 * window reaches the disk moments after it closes, even while a rollup is being made.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "lib/history/history.h"

struct keeper {
    struct history *history;
    pthread_t saver;
    pthread_t tidier;
    sem_t has_window;
    sem_t has_saved;
    atomic_bool is_stopping;
};

void keeper_start(struct keeper *keeper, struct history *history);

/* Adds a window and has it saved. It does not wait. */
void keeper_add(struct keeper *keeper, struct profile *window);

/* Returns once every window has been saved. */
void keeper_stop(struct keeper *keeper);

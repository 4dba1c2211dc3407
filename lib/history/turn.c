#include "lib/history/turn.h"

void turn_take(struct turn *turn, size_t bytes)
{
    struct turns *turns = turn->turns;
    if (turn->is_held || bytes < TURN_LEAST_BYTES)
        return;

    pthread_mutex_lock(&turns->lock);
    for (unsigned number = turns->given++; number != turns->ended;)
        pthread_cond_wait(&turns->has_moved, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
    turn->is_held = true;
}

void turn_end(struct turn *turn)
{
    struct turns *turns = turn->turns;
    if (!turn->is_held)
        return;

    pthread_mutex_lock(&turns->lock);
    turns->ended++;
    pthread_cond_broadcast(&turns->has_moved);
    pthread_mutex_unlock(&turns->lock);
    turn->is_held = false;
}

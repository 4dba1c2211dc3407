/* Holds CUPTI's only callback subscription, which reports each CUDA call that starts GPU work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One caller at a time for these two. The first returns CUPTI's result; the second may repeat. */
int calls_subscribe(void);
void calls_unsubscribe(void);

/* Launches are wanted at first. While they are not, they are only counted. */
void calls_set_wanted(bool is_wanted);

/* How many launches there have been that are sure to bring a record. */
uint64_t calls_sure_launches(void);

/* The error with which CUPTI has given up, or 0. */
int calls_fatal_error(void);

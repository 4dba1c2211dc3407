/* Counts the distinct visitors in a log that has one visitor's number on each line. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CAPACITY 1000000

struct list {
    long items[CAPACITY];
    int count;
};

static struct list robots = {.items = {7, 1999, 40404}, .count = 3};
static struct list seen;

static bool contains(const struct list *list, long visitor)
{
    int i;

    for (i = 0; i < list->count && list->items[i] != visitor; i++)
        continue;
    return i < list->count;
}

static bool is_robot(long visitor)
{
    return contains(&robots, visitor);
}

static void remember(long visitor)
{
    if (seen.count < CAPACITY && !contains(&seen, visitor))
        seen.items[seen.count++] = visitor;
}

int main(void)
{
    char line[64];

    while (fgets(line, sizeof(line), stdin)) {
        long visitor = strtol(line, NULL, 10);

        if (!is_robot(visitor))
            remember(visitor);
    }
    printf("%d visitors\n", seen.count);
    return 0;
}

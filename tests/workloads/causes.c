/*
 * Usage: causes SECONDS. Each thread is named after the one way in which it waits. Half of them are
 * woken every few milliseconds, and the other half, whose names end in 2, never are.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define TURN_MILLISECONDS 5

/* The first of each pair is for the thread that is woken. */
static int pipes[2][2];
static int sockets[2][2];
static int polled[2][2];
static sem_t semaphores[2];
static char *pages[2];
static int fault_handlers[2];

static void wait_for_timer(bool is_stuck)
{
    usleep(is_stuck ? 900000000 : TURN_MILLISECONDS * 1000);
}

static void wait_in_empty_poll(bool is_stuck)
{
    poll(NULL, 0, is_stuck ? -1 : TURN_MILLISECONDS);
}

static void take_byte(int descriptor)
{
    char byte;

    if (read(descriptor, &byte, 1) != 1)
        exit(1);
}

static void wait_for_pipe(bool is_stuck)
{
    take_byte(pipes[is_stuck][0]);
}

static void wait_for_network(bool is_stuck)
{
    take_byte(sockets[is_stuck][0]);
}

static void wait_in_poll(bool is_stuck)
{
    struct epoll_event event = {EPOLLIN};
    int set = epoll_create1(0);

    epoll_ctl(set, EPOLL_CTL_ADD, polled[is_stuck][0], &event);
    epoll_wait(set, &event, 1, -1);
    take_byte(polled[is_stuck][0]);
    close(set);
}

static void wait_for_lock(bool is_stuck)
{
    sem_wait(&semaphores[is_stuck]);
}

static void wait_for_child(bool is_stuck)
{
    pid_t child = fork();

    if (child == 0) {
        usleep(is_stuck ? 900000000 : 100000);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void wait_for_page(bool is_stuck)
{
    *(volatile char *)pages[is_stuck] = 1;
    madvise(pages[is_stuck], PAGE, MADV_DONTNEED);
}

static const struct waiter {
    const char *name;
    void (*wait)(bool is_stuck);
} waiters[] = {
    {"timer", wait_for_timer}, {"empty poll", wait_in_empty_poll},
    {"pipe", wait_for_pipe},   {"network", wait_for_network},
    {"poll", wait_in_poll},    {"lock", wait_for_lock},
    {"child", wait_for_child}, {"page fault", wait_for_page},
};

static void *run(void *argument)
{
    const struct waiter *waiter = &waiters[(size_t)argument / 2];
    bool is_stuck = (size_t)argument % 2;
    char name[16];

    snprintf(name, sizeof(name), "%s%s", waiter->name, is_stuck ? "2" : "");
    pthread_setname_np(pthread_self(), name);
    for (;;)
        waiter->wait(is_stuck);
    return NULL;
}

static void prepare(int index)
{
    pages[index] = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fault_handlers[index] = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

    struct uffdio_register range = {{(size_t)pages[index], PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    if (pipe(pipes[index]) || pipe(polled[index]) || sem_init(&semaphores[index], 0, 0) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[index]))
        exit(1);
    if (ioctl(fault_handlers[index], UFFDIO_API, &(struct uffdio_api){UFFD_API}) ||
        ioctl(fault_handlers[index], UFFDIO_REGISTER, &range))
        puts("no userfaultfd");
}

static void wake(void)
{
    if (write(pipes[0][1], "", 1) + write(sockets[0][1], "", 1) + write(polled[0][1], "", 1) != 3)
        exit(1);
    sem_post(&semaphores[0]);
    ioctl(fault_handlers[0], UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){{(size_t)pages[0], PAGE}});
}

int main(int count, char **arguments)
{
    prepare(0);
    prepare(1);
    for (size_t i = 0; i < 2 * sizeof(waiters) / sizeof(*waiters); i++)
        pthread_create(&(pthread_t){0}, NULL, run, (void *)i);

    usleep(100000);
    puts("ready");
    fflush(stdout);
    for (long turns = count > 1 ? strtol(arguments[1], NULL, 10) * 1000 / TURN_MILLISECONDS : 0;
         turns > 0; turns--) {
        usleep(TURN_MILLISECONDS * 1000);
        wake();
    }
    return 0;
}

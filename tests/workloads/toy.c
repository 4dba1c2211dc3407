/* An interpreter with one thread and one script, as a library. tests/extending has its walker. */
#include <stdint.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define BARRIER __asm__ volatile("" ::: "memory")

struct op {
    struct function *call;
    void (*native)(void);
};
struct function {
    char name[32];
    uint64_t first_line;
    struct op ops[5];
};
struct frame {
    struct frame *previous;
    struct function *function;
    void *anchor;
    uint64_t position;
};

struct frame *volatile toy_current_frame;
static void (*host_work)(void);

void toy_eval(struct function *function);
void toy_run(void (*work)(void));

static void push(struct function *function, void *anchor)
{
    struct frame *frame = malloc(sizeof(*frame));

    *frame = (struct frame){toy_current_frame, function, anchor, 0};
    BARRIER;
    toy_current_frame = frame;
}

/* A call from one Toy function to another adds no native frame. */
NOINLINE void toy_eval(struct function *function)
{
    char anchor;
    struct frame *base = toy_current_frame;

    push(function, &anchor);
    while (toy_current_frame != base) {
        struct frame *frame = toy_current_frame;
        struct op op = frame->function->ops[frame->position++];

        if (op.call) {
            push(op.call, NULL);
        } else if (op.native) {
            op.native();
        } else {
            toy_current_frame = frame->previous;
            free(frame);
        }
    }
}

NOINLINE static void native_work(void)
{
    host_work();
}

static struct function leaf = {"leaf", 40, {{.native = native_work}}};
static struct function callback = {"callback", 30, {{&leaf}, {&leaf}, {&leaf}}};

NOINLINE static void native_map(void)
{
    toy_eval(&callback);
    BARRIER;
}

static struct function heavy = {"heavy", 20, {{.native = native_map}}};
static struct function light = {"light", 10, {{.native = native_work}}};
static struct function script = {"script", 1, {{&heavy}, {&light}}};

void toy_run(void (*work)(void))
{
    host_work = work;
    toy_eval(&script);
}

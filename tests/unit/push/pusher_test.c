/* The queue, its position and the back-off, against an exporter that has no server. */
#include <fcntl.h>
#include <ftw.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/history/following.h"
#include "lib/push/position.h"
#include "lib/push/pusher.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

#define AGE_LIMIT (600 * SECOND)
#define PATIENCE (60 * SECOND)
#define REQUEST_LIMIT 64

/*
 * A window is a digit and a plan is some letters. Each letter makes a part, such as "1a". A script
 * has a character for each request, and its last holds from then on:
 *
 *   +  accepted     -  failed     ?  failed, but stored     !  refused     ~  failed, wait 1 s
 */
struct trial {
    char directory[40];
    struct history *history;
    struct pusher *pusher;
    uint64_t next_begin;

    /* The pusher's thread writes the rest, and the count last. */
    const char *script;
    struct buffer requests;
    struct buffer stored;
    uint64_t times[REQUEST_LIMIT];
    atomic_size_t request_count;
};

struct fake {
    struct exporter exporter;
    struct trial *trial;
    const char *plan;
};

static char *write_plan(const struct exporter *exporter, bool is_begun)
{
    return memory_copy_string(is_begun ? "old" : ((const struct fake *)exporter)->plan);
}

static int build(const char *plan, const struct profile *window, struct push_parts *parts)
{
    if (*plan < 'a' || *plan > 'z')
        return -EBADMSG;

    for (; *plan; plan++) {
        struct push_part part = {.size = 2, .identity = (uint64_t)*plan};

        buffer_format(&part.body, "%d%c", (int)test_profile_total(window), *plan);
        vector_push(parts, part);
    }
    return 0;
}

static struct push_answer send_parts(struct exporter *exporter, const struct buffer *body,
                                     const atomic_ullong *deadline)
{
    struct trial *trial = ((struct fake *)exporter)->trial;
    struct push_answer answer = push_answer_make(PUSH_FAILED, "scripted");
    char step = *trial->script;

    (void)deadline;
    trial->script += trial->script[1] != '\0';
    buffer_format(&trial->requests, "%.*s%c ", (int)body->count, body->items, step);
    if (step == '+' || step == '?')
        buffer_append(&trial->stored, body->items, body->count);
    if (step == '+' || step == '!')
        answer.outcome = step == '+' ? PUSH_ACCEPTED : PUSH_REJECTED;
    answer.remains = step == '?' ? PUSH_KEPT_ANY : PUSH_KEPT_NOTHING;
    answer.pause = step == '~' ? SECOND : 0;

    trial->times[trial->request_count % REQUEST_LIMIT] = clock_now();
    trial->request_count++;
    return answer;
}

static struct push_answer find_stored(struct exporter *exporter, const struct push_parts *parts,
                                      const bool *is_in_doubt, bool *is_shown,
                                      const atomic_ullong *deadline)
{
    const char *stored = buffer_text(&((struct fake *)exporter)->trial->stored);

    (void)deadline;
    for (size_t i = 0; i < parts->count; i++)
        is_shown[i] = is_in_doubt[i] && strstr(stored, buffer_text(&parts->items[i].body));
    return push_answer_make(PUSH_ACCEPTED, "");
}

static void destroy(struct exporter *exporter)
{
    free(exporter);
}

#define FAKE_TYPE \
    .age_limit = AGE_LIMIT, .bytes_per_second = 1U << 20, .request_size_limit = 100, \
    .request_part_limit = 2, .write_plan = write_plan, .build = build, .send = send_parts, \
    .destroy = destroy

static const struct exporter_type with_queries = {FAKE_TYPE, .find_stored = find_stored};
static const struct exporter_type without_queries = {FAKE_TYPE};

#define AWAIT(condition) \
    for (uint64_t limit = clock_now() + PATIENCE; !(condition); usleep(1000)) \
    assert_true(clock_now() < limit)

static struct push_position read_position(const struct trial *trial)
{
    AUTO_CLOSE int file = position_open(history_folder(trial->history));
    struct push_position position = {0};

    position_read(file, &position);
    return position;
}

static void aim(struct trial *trial, const struct exporter_type *type, const char *plan)
{
    struct push_target *target = NEW(struct push_target);
    struct fake *fake = NEW(struct fake);

    *fake = (struct fake){{type}, trial, plan};
    target->exporter = &fake->exporter;
    pusher_aim(trial->pusher, target);
}

static void start(struct trial *trial, const struct exporter_type *type, const char *plan,
                  const char *script)
{
    trial->script = script;
    trial->requests.count = 0;
    trial->request_count = 0;
    trial->pusher = pusher_create(trial->history);
    aim(trial, type, plan);
    AWAIT(read_position(trial).window);
}

/* Returns the requests since the start, each with its answer. */
static const char *stop(struct trial *trial)
{
    pusher_destroy(TAKE(trial->pusher));
    return buffer_text(&trial->requests);
}

static void add_window(struct trial *trial, unsigned digit)
{
    AUTO_PROFILE struct profile *window = test_profile_create();

    test_profile_add(window, "program", 1, "main", digit);
    window->begin = trial->next_begin;
    window->end = trial->next_begin += SECOND;
    history_add(trial->history, profile_seal(window));
    history_save(trial->history);
    if (trial->pusher)
        pusher_wake(trial->pusher);
}

static struct push_status await_windows(struct trial *trial, uint64_t count)
{
    AWAIT(pusher_status(trial->pusher).windows == count);
    return pusher_status(trial->pusher);
}

static void write_position_file(const struct trial *trial, const char *text)
{
    AUTO_CLOSE int file = position_open(history_folder(trial->history));

    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(file_write_all(file, text, strlen(text)), 0);
}

static void begin_trial(struct trial *trial)
{
    *trial = (struct trial){"/dev/shm/smolder-test-XXXXXX",
                            .next_begin = clock_read(CLOCK_REALTIME) - 30 * SECOND};

    struct history_settings settings = {mkdtemp(trial->directory), 86400 * SECOND, 1ULL << 30};
    assert_int_equal(history_create(&settings, geteuid(), getegid(), &trial->history), 0);
    assert_int_equal(history_open(trial->history), 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void end_trial(struct trial *trial)
{
    history_destroy(trial->history);
    nftw(trial->directory, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    vector_deinit(&trial->requests);
    vector_deinit(&trial->stored);
}

#define TRIAL(name) \
    CLEANUP(end_trial) struct trial name; \
    begin_trial(&(name))

TEST(windows_go_out_in_order_from_when_the_push_began)
{
    TRIAL(trial);

    add_window(&trial, 1);
    start(&trial, &with_queries, "abc", "+");
    add_window(&trial, 2);
    add_window(&trial, 3);

    assert_int_equal(await_windows(&trial, 2).accepted_series, 6);
    assert_string_equal(stop(&trial), "2a2b+ 2c+ 3a3b+ 3c+ ");
    assert_int_equal(read_position(&trial).window, history_last_window(trial.history));
}

TEST(an_outage_loses_nothing_and_the_pauses_grow)
{
    TRIAL(trial);

    start(&trial, &with_queries, "a", "--+~+");
    add_window(&trial, 1);
    add_window(&trial, 2);

    struct push_status status = await_windows(&trial, 2);
    assert_string_equal(stop(&trial), "1a- 1a- 1a+ 2a~ 2a+ ");
    assert_int_equal(status.requests[PUSH_FAILED], 3);
    assert_string_equal(status.last_error, "");
    assert_true(trial.times[1] - trial.times[0] >= 250 * MILLISECOND);
    assert_true(trial.times[2] - trial.times[1] >= 500 * MILLISECOND);
    assert_true(trial.times[4] - trial.times[3] >= SECOND);
}

TEST(a_refused_part_costs_no_other)
{
    TRIAL(trial);

    start(&trial, &with_queries, "ab", "!+!+");
    add_window(&trial, 1);
    add_window(&trial, 2);

    assert_int_equal(await_windows(&trial, 2).rejected_series, 1);
    assert_string_equal(stop(&trial), "1a1b! 1a+ 1b! 2a+ 2b+ ");
}

TEST(a_window_that_is_too_old_for_the_server_is_skipped_and_counted)
{
    TRIAL(trial);

    start(&trial, &with_queries, "a", "+");
    trial.next_begin -= AGE_LIMIT;
    add_window(&trial, 1);
    trial.next_begin += AGE_LIMIT;
    add_window(&trial, 2);

    assert_int_equal(await_windows(&trial, 1).skipped_windows, 1);
    assert_string_equal(stop(&trial), "2a+ ");
}

TEST(a_part_whose_answer_was_lost_is_not_sent_again_if_the_server_shows_it)
{
    TRIAL(trial);

    start(&trial, &with_queries, "abc", "?+");
    add_window(&trial, 1);

    assert_int_equal(await_windows(&trial, 1).unchecked_series, 0);
    assert_string_equal(stop(&trial), "1a1b? 1c+ ");
}

TEST(with_no_queries_it_is_sent_again_and_counted)
{
    TRIAL(trial);

    start(&trial, &without_queries, "abc", "?+");
    add_window(&trial, 1);

    assert_int_equal(await_windows(&trial, 1).unchecked_series, 2);
    assert_string_equal(stop(&trial), "1a1b? 1a1b+ 1c+ ");
}

TEST(a_restart_goes_on_within_a_window_by_the_plan_that_began_it)
{
    TRIAL(trial);

    start(&trial, &without_queries, "abc", "+-");
    add_window(&trial, 1);
    add_window(&trial, 2);
    AWAIT(trial.request_count >= 2);
    assert_int_equal(pusher_status(trial.pusher).backlog_windows, 2);
    stop(&trial);

    uint64_t last = history_last_window(trial.history);
    AUTO_FREE char *expected = memory_format("1 %019lu %019lu %019d\nabc\n", last - 2, last - 1, 2);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int file = openat(history_folder(trial.history), "pushed", O_RDONLY);
    assert_int_equal(file_read_all(file, 1000, &text), 0);
    assert_string_equal(buffer_text(&text), expected);

    start(&trial, &without_queries, "xy", "+");
    await_windows(&trial, 2);
    assert_string_equal(stop(&trial), "1c+ 2x2y+ ");
}

TEST(a_new_target_takes_over_the_window_that_is_under_way)
{
    TRIAL(trial);

    start(&trial, &with_queries, "abc", "+~+");
    add_window(&trial, 1);
    AWAIT(trial.request_count >= 2);
    aim(&trial, &with_queries, "x");
    add_window(&trial, 2);

    await_windows(&trial, 2);
    assert_string_equal(stop(&trial), "1a1b+ 1c~ 1c+ 2x+ ");
}

TEST(a_begun_window_with_no_readable_plan_gets_the_exporters_old_one)
{
    static const char *const plans[] = {"", "#damaged\n"};

    for (size_t i = 0; i < ARRAY_SIZE(plans); i++) {
        TRIAL(trial);
        add_window(&trial, 1);

        uint64_t last = history_last_window(trial.history);
        AUTO_FREE char *text =
            memory_format("1 %019lu %019lu %019d\n%s", last - 1, last, 1, plans[i]);
        write_position_file(&trial, text);
        start(&trial, &with_queries, "abc", "+");

        await_windows(&trial, 1);
        assert_string_equal(stop(&trial), "1l1d+ ");
    }
}

TEST(a_damaged_position_sends_no_old_window_again)
{
    TRIAL(trial);

    add_window(&trial, 1);
    write_position_file(&trial, "1 nonsense\n");
    start(&trial, &with_queries, "a", "+");
    add_window(&trial, 2);

    await_windows(&trial, 1);
    assert_string_equal(stop(&trial), "2a+ ");
}

RUN_TESTS(CASE(windows_go_out_in_order_from_when_the_push_began),
          CASE(an_outage_loses_nothing_and_the_pauses_grow), CASE(a_refused_part_costs_no_other),
          CASE(a_window_that_is_too_old_for_the_server_is_skipped_and_counted),
          CASE(a_part_whose_answer_was_lost_is_not_sent_again_if_the_server_shows_it),
          CASE(with_no_queries_it_is_sent_again_and_counted),
          CASE(a_restart_goes_on_within_a_window_by_the_plan_that_began_it),
          CASE(a_new_target_takes_over_the_window_that_is_under_way),
          CASE(a_begun_window_with_no_readable_plan_gets_the_exporters_old_one),
          CASE(a_damaged_position_sends_no_old_window_again))

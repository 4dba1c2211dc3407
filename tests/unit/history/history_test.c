#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/history/history.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define ORIGIN (20000 * DAY)
#define ALWAYS ((struct time_range){0, INT64_MAX})

/* A history, and the windows that it has been given. */
struct trial {
    char directory[40];
    struct history_settings settings;
    struct history *history;
    struct range_list windows;
    uint64_t now;
};

#define AUTO_TRIAL CLEANUP(end_trial)

static void reopen(struct trial *trial)
{
    history_destroy(trial->history);
    assert_int_equal(history_create(&trial->settings, geteuid(), getegid(), &trial->history), 0);
    assert_int_equal(history_open(trial->history), 0);
}

static void begin_trial(struct trial *trial, uint64_t retention, uint64_t size_limit)
{
    *trial = (struct trial){"/dev/shm/smolder-test-XXXXXX", .now = ORIGIN};
    trial->settings = (struct history_settings){mkdtemp(trial->directory), retention, size_limit};
    assert_non_null(trial->settings.directory);
    reopen(trial);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void end_trial(struct trial *trial)
{
    history_destroy(trial->history);
    nftw(trial->directory, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    vector_deinit(&trial->windows);
}

static void add_profile(struct trial *trial, struct profile *window, uint64_t length)
{
    window->begin = trial->now;
    window->end = trial->now += length;
    vector_push(&trial->windows, (struct time_range){window->begin, window->end});
    history_add(trial->history, profile_seal(window));
    history_save(trial->history);
}

/* Each window's process is its number, so that an answer shows how often each was counted. */
static void add_window(struct trial *trial, uint64_t length)
{
    AUTO_PROFILE struct profile *window = test_profile_create();

    test_profile_add(window, "app", (uint32_t)trial->windows.count, "main>work", length);
    add_profile(trial, window, length);
}

static void run_for(struct trial *trial, uint64_t duration, uint64_t window)
{
    for (uint64_t end = trial->now + duration; trial->now < end;) {
        add_window(trial, window);
        while (history_tidy(trial->history, trial->now))
            continue;
    }
}

/* By window, whether the answer holds it. Asserts that none is there twice, or in part. */
static bool *ask_beside(struct trial *trial, struct time_range range, struct rival rival,
                        struct range_list *covered)
{
    bool *is_held = NEW_ARRAY(bool, trial->windows.count);
    AUTO_PROFILE struct profile *profile = NULL;
    struct history_query query = {range, UINT64_MAX, .rival = rival};

    assert_int_equal(history_read(trial->history, &query, &profile, covered), 0);
    profile_for_each(&profile->totals, total) {
        uint32_t window = profile_find_label(profile, total->labels, "pid")->number;

        assert_true(window < trial->windows.count);
        assert_int_equal(total->value,
                         trial->windows.items[window].end - trial->windows.items[window].begin);
        is_held[window] = true;
    }
    return is_held;
}

static bool *ask(struct trial *trial, struct time_range range, struct range_list *covered)
{
    return ask_beside(trial, range, (struct rival){0}, covered);
}

static size_t count_held(struct trial *trial, struct time_range range)
{
    AUTO_VECTOR struct range_list covered = {0};
    AUTO_FREE bool *is_held = ask(trial, range, &covered);
    size_t count = 0;

    for (size_t i = 0; i < trial->windows.count; i++)
        count += is_held[i];
    return count;
}

/* The answer has all that lies well within the range, and covers exactly the time that it holds. */
static void check_answer(struct trial *trial, struct time_range range)
{
    AUTO_VECTOR struct range_list covered = {0};
    AUTO_FREE bool *is_held = ask(trial, range, &covered);
    uint64_t unaccounted = 0;

    vector_for_each(&covered, part)
        unaccounted += part->end - part->begin;
    vector_for_each(&trial->windows, window) {
        bool holds = is_held[window - trial->windows.items];

        unaccounted -= holds ? window->end - window->begin : 0;
        if (window->begin >= range.begin + MINUTE / 2 && window->end + MINUTE / 2 <= range.end)
            assert_true(holds);
        if (window->end + HOUR + MINUTE < range.begin || window->begin > range.end + HOUR + MINUTE)
            assert_false(holds);
    }
    assert_int_equal(unaccounted, 0);
}

TEST(a_rollup_of_resident_memory_has_the_last_reading)
{
    AUTO_TRIAL struct trial trial;

    /* Each window reads one byte less. The first hour's windows are gone by the end. */
    begin_trial(&trial, 365 * DAY, 1 << 30);
    for (uint64_t bytes = 1000; trial.now < ORIGIN + 4 * HOUR; bytes--) {
        AUTO_PROFILE struct profile *window = profile_create();
        uint32_t stream = profile_add_stream_at(window, PROFILE_TYPE_RSS, PROFILE_UNIT_BYTES, 0,
                                                trial.now + MINUTE);
        uint32_t stack = profile_add_marker(window, 0, "[resident memory]");

        profile_add_total(window, (struct profile_total){stream, stack, .count = 1, bytes});
        add_profile(&trial, window, MINUTE);
        while (history_tidy(trial.history, trial.now))
            continue;
    }

    AUTO_PROFILE struct profile *answer = NULL;
    AUTO_VECTOR struct range_list covered = {0};
    struct history_query query = {{ORIGIN, ORIGIN + 30 * MINUTE}, UINT64_MAX};
    assert_int_equal(history_read(trial.history, &query, &answer, &covered), 0);
    assert_int_equal(test_profile_total(answer), 1000 - 29);
    assert_int_equal(answer->streams.items[1].level_time, ORIGIN + 30 * MINUTE);
}

TEST(rollups_keep_totals_through_gaps_restarts_and_a_clock_that_is_set)
{
    AUTO_TRIAL struct trial trial;
    uint64_t seed = 1;

    begin_trial(&trial, 365 * DAY, 1 << 30);
    for (int round = 0; round < 40; round++) {
        uint64_t window = (1 + random_below(&seed, round % 3 ? 40 : 3000)) * SECOND + 7;

        run_for(&trial, window * random_below(&seed, 40), window);
        if (round % 4 == 1)
            trial.now += random_below(&seed, 20) * HOUR - 2 * HOUR;
        if (round % 5 == 2)
            reopen(&trial);
    }

    assert_true(trial.now > ORIGIN + 8 * DAY);
    assert_int_equal(count_held(&trial, ALWAYS), trial.windows.count);
    for (int round = 0; round < 200; round++) {
        uint64_t begin =
            trial.windows.items[random_below(&seed, (uint32_t)trial.windows.count)].begin;

        check_answer(&trial,
                     (struct time_range){begin + 5 * SECOND, begin + (6 * SECOND << round % 16)});
    }
}

TEST(detail_gives_way_with_age)
{
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    run_for(&trial, 70 * MINUTE, 20 * SECOND);
    assert_int_equal(count_held(&trial, (struct time_range){trial.now - 50 * MINUTE,
                                                            trial.now - 50 * MINUTE + SECOND}),
                     1);
    assert_int_equal(count_held(&trial, (struct time_range){ORIGIN, ORIGIN + SECOND}), 3);

    run_for(&trial, DAY, HOUR);
    assert_int_equal(count_held(&trial, (struct time_range){ORIGIN, ORIGIN + SECOND}), 45);
}

struct sides {
    size_t base;
    size_t later;
};

/* How many windows each side gets. Asserts that none is on both, and that none is left out. */
static struct sides compare(struct trial *trial, struct time_range base, struct time_range later)
{
    AUTO_VECTOR struct range_list taken = {0};
    AUTO_VECTOR struct range_list covered = {0};
    AUTO_FREE bool *is_later = ask_beside(trial, later, (struct rival){base}, &taken);
    struct sides sides = {0};

    range_list_join(&taken);
    AUTO_FREE bool *is_base = ask_beside(trial, base, (struct rival){.taken = taken}, &covered);

    for (size_t i = 0; i < trial->windows.count; i++) {
        struct time_range window = trial->windows.items[i];
        struct time_range wider = {window.begin - MINUTE / 2, window.end + MINUTE / 2};

        assert_false(is_base[i] && is_later[i]);
        if (MAXIMUM(range_overlap(wider, base), range_overlap(wider, later)) ==
            wider.end - wider.begin)
            assert_true(is_base[i] || is_later[i]);
        sides.base += is_base[i];
        sides.later += is_later[i];
    }
    return sides;
}

static struct time_range seconds(uint64_t from, uint64_t begin, uint64_t end)
{
    return (struct time_range){from + begin * SECOND, from + end * SECOND};
}

TEST(no_window_is_on_both_sides_of_a_comparison)
{
    AUTO_TRIAL struct trial trial;
    uint64_t recent = ORIGIN + 170 * MINUTE;
    uint64_t seed = 1;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    run_for(&trial, 3 * HOUR, 20 * SECOND);

    const struct {
        struct time_range base;
        struct time_range later;
        struct sides expected;
    } cases[] = {
        /* A window on the boundary goes to the side that has more of it. */
        {seconds(recent, 0, 65), seconds(recent, 65, 120), {3, 3}},
        {seconds(recent, 0, 75), seconds(recent, 75, 120), {4, 2}},
        /* A range within another is cut out of it. */
        {seconds(recent, 0, 300), seconds(recent, 102, 118), {14, 1}},
        {seconds(recent, 100, 120), seconds(recent, 0, 300), {1, 14}},
        {seconds(recent, 0, 60), seconds(recent, 0, 60), {0, 3}},
        /* Here only rollups of 15 minutes are left. */
        {seconds(ORIGIN, 0, 120), seconds(ORIGIN, 120, 140), {45, 0}},
        {seconds(ORIGIN, 0, 600), seconds(ORIGIN, 600, 1800), {45, 45}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct sides sides = compare(&trial, cases[i].base, cases[i].later);

        assert_int_equal(sides.base, cases[i].expected.base);
        assert_int_equal(sides.later, cases[i].expected.later);
    }

    for (int round = 0; round < 100; round++) {
        uint64_t begin = ORIGIN + random_below(&seed, 3 * 3600) * SECOND;
        uint64_t start = random_below(&seed, 900);

        compare(&trial, seconds(begin, 0, 1 + random_below(&seed, 900)),
                seconds(begin, start, start + 1 + random_below(&seed, 900)));
    }
}

TEST(age_and_size_are_bounded_and_the_newest_stays)
{
    AUTO_TRIAL struct trial aged;
    AUTO_TRIAL struct trial small;

    begin_trial(&aged, 15 * MINUTE, 1 << 30);
    run_for(&aged, 33 * MINUTE, 30 * SECOND);
    assert_int_equal(history_status(aged.history).range.begin, aged.now - 15 * MINUTE);
    assert_int_equal(count_held(&aged, ALWAYS), 30);

    begin_trial(&small, DAY, 64 << 10);
    while (small.now < ORIGIN + 3 * HOUR) {
        run_for(&small, 30 * SECOND, 30 * SECOND);
        assert_true(history_status(small.history).disk_bytes <= 64 << 10);
    }

    struct history_status status = history_status(small.history);
    assert_true(status.range.end == small.now && status.range.begin <= small.now - 5 * MINUTE);
    assert_int_equal(count_held(&small, ALWAYS), (small.now - status.range.begin) / (30 * SECOND));
}

TEST(a_rollup_too_large_to_make_leaves_the_parts_that_last)
{
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    for (uint32_t number = 0; number < 2; number++) {
        AUTO_PROFILE struct profile *window = test_profile_create();

        test_profile_add(window, "app", number, number ? "second" : "first", 30 * MINUTE);
        for (uint32_t *stack = &window->totals.items[1].stack; *stack < 550000;)
            *stack = profile_add_stack(window, *stack, 1);
        add_profile(&trial, window, 30 * MINUTE);
    }

    run_for(&trial, 2 * HOUR, 2 * HOUR);
    assert_int_equal(history_status(trial.history).rollups, 0);
    assert_int_equal(count_held(&trial, ALWAYS), 3);
}

static const struct test_tenant neighbour = {"neighbour", 1000, .depth = 30, .threads = 4};

static void add_crowded_window(struct trial *trial, struct test_tenant hog, uint32_t hog_samples,
                               uint64_t length)
{
    AUTO_PROFILE struct profile *window = test_profile_create();
    uint64_t seed = trial->now;

    test_tenant_add(window, hog, hog_samples, &seed);
    test_tenant_add(window, neighbour, 10, &seed);
    test_profile_add(window, "busy", 1, "main>work", length);
    add_profile(trial, window, length);
    while (history_tidy(trial->history, trial->now))
        continue;
}

static void check_crowded_windows(struct trial *trial, struct test_tenant hog, uint32_t hog_samples,
                                  enum overrun_cut cut)
{
    AUTO_PROFILE struct profile *overruns = history_take_overruns(trial->history);
    AUTO_PROFILE struct profile *all = NULL;
    AUTO_VECTOR struct range_list covered = {0};
    struct history_query query = {ALWAYS, UINT64_MAX};

    assert_int_equal(history_read(trial->history, &query, &all, &covered), 0);
    assert_int_equal(test_tenant_remains(all, hog).samples, hog_samples);
    test_tenant_assert_untouched(all, neighbour, trial->windows.count * 10);
    assert_non_null(overruns);
    assert_int_equal(test_tenant_cut(overruns, "hog"), cut);
}

TEST(a_rollup_that_replaces_its_parts_cuts_the_tenant_that_makes_it_too_large)
{
    struct test_tenant hog = {"hog", 1001, .depth = 1000};
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    add_crowded_window(&trial, hog, 550, 30 * SECOND);
    add_crowded_window(&trial, hog, 550, 30 * SECOND);
    add_crowded_window(&trial, hog, 0, 30 * SECOND);
    assert_int_equal(history_status(trial.history).rollups, 1);
    check_crowded_windows(&trial, hog, 2 * 550, CUT_OUTER_FRAMES);
}

/* With this little room, a window's allowance is its least, 512 KiB, and a rollup's is 128 KiB. */
#define SMALL_ROOM (1U << 19)

TEST(one_tenant_cannot_push_the_others_past_off_the_disk)
{
    struct test_tenant hog = {"hog", 1001, .depth = 3, .threads = 1U << 30};
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, SMALL_ROOM);
    add_crowded_window(&trial, hog, 10000, 30 * SECOND);

    /* With all their detail, the windows that follow would not fit. */
    assert_true(history_status(trial.history).disk_bytes * 8 > SMALL_ROOM);
    while (trial.windows.count < 8)
        add_crowded_window(&trial, hog, 10000, 30 * SECOND);
    check_crowded_windows(&trial, hog, 8 * 10000, CUT_THREAD_LABELS);
}

/* The n-th service has 1/n of the first one's samples. */
static void add_ordinary_window(struct trial *trial, struct test_tenant first, uint32_t samples,
                                uint32_t services)
{
    AUTO_PROFILE struct profile *window = test_profile_create();
    uint64_t seed = trial->now;

    for (uint32_t rank = 1; rank <= services; rank++, first.user++) {
        AUTO_FREE char *name = memory_format("service%u", rank);

        first.service = name;
        test_tenant_add(window, first, samples / rank, &seed);
    }
    test_profile_add(window, "sshd", 1, "main>wait", TEST_SAMPLE_VALUE);
    add_profile(trial, window, 30 * SECOND);
    while (history_tidy(trial->history, trial->now))
        continue;
}

TEST(a_large_ordinary_host_keeps_its_parts_rather_than_a_cut_rollup)
{
    struct test_tenant first = {.user = 1, .depth = 200};
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    add_ordinary_window(&trial, first, 520, 200);
    add_ordinary_window(&trial, first, 520, 200);
    run_for(&trial, 30 * SECOND, 30 * SECOND);
    assert_null(history_take_overruns(trial.history));
    assert_int_equal(history_status(trial.history).rollups, 0);
    assert_int_equal(history_status(trial.history).files, 3);
}

TEST(a_host_with_one_tenant_keeps_its_detail_when_short_of_room)
{
    struct test_tenant database = {.user = 1, .depth = 3, .threads = 1U << 30};
    AUTO_TRIAL struct trial trial;

    /* The two windows take over half of the room, and their rollup is over its allowance. */
    begin_trial(&trial, 7 * DAY, SMALL_ROOM / 2);
    add_ordinary_window(&trial, database, 10000, 1);
    add_ordinary_window(&trial, database, 10000, 1);
    assert_in_range(history_status(trial.history).disk_bytes, SMALL_ROOM / 4, SMALL_ROOM / 2);
    run_for(&trial, 30 * SECOND, 30 * SECOND);
    assert_null(history_take_overruns(trial.history));
}

static void damage(const struct trial *trial, const char *pattern, size_t index)
{
    AUTO_FREE char *path = memory_format("%s/v1/%s", trial->directory, pattern);
    glob_t found;

    assert_int_equal(glob(path, 0, NULL, &found), 0);
    AUTO_FCLOSE FILE *file = fopen(found.gl_pathv[index], "r+");
    globfree(&found);
    assert_true(file && fseek(file, -20, SEEK_END) == 0 && fputs("damage", file) >= 0);
}

TEST(a_damaged_rollup_gives_way_to_its_parts_and_never_replaces_them)
{
    AUTO_TRIAL struct trial trial;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    run_for(&trial, 4 * MINUTE, 20 * SECOND);
    damage(&trial, "*.60s.pb.zst", 2);
    assert_int_equal(count_held(&trial, ALWAYS), 12);

    /* No query finds this one before its parts are due to go. Only the open minute loses a window.
     */
    damage(&trial, "*.60s.pb.zst", 0);
    damage(&trial, "*.0s.pb.zst", 10);
    run_for(&trial, 2 * HOUR, HOUR);
    assert_int_equal(count_held(&trial, ALWAYS), 13);

    reopen(&trial);
    assert_int_equal(history_status(trial.history).damaged_files, 3);
}

TEST(what_cannot_be_written_waits_in_memory)
{
    AUTO_TRIAL struct trial trial;
    struct rlimit usual;

    begin_trial(&trial, 7 * DAY, 1 << 30);
    run_for(&trial, MINUTE, 20 * SECOND);

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, usual.rlim_max});
    run_for(&trial, 2 * HOUR, 20 * MINUTE);
    setrlimit(RLIMIT_FSIZE, &usual);

    /* The first minute's rollup is only in memory, so its parts stay although they are old. */
    assert_int_equal(history_status(trial.history).files, 3);
    assert_int_equal(count_held(&trial, ALWAYS), 9);

    run_for(&trial, MINUTE, MINUTE);
    assert_int_equal(history_status(trial.history).memory_bytes, 0);
    reopen(&trial);
    assert_int_equal(count_held(&trial, ALWAYS), 10);
}

__attribute__((noreturn)) static void work_until_killed(struct trial *trial, atomic_size_t *saved)
{
    for (reopen(trial);;) {
        add_window(trial, 4 * MINUTE);
        *saved = trial->windows.count;
        while (history_tidy(trial->history, trial->now))
            continue;
    }
}

TEST(a_kill_at_any_moment_loses_at_most_the_window_in_hand)
{
    atomic_size_t *saved =
        mmap(NULL, sizeof(*saved), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    AUTO_TRIAL struct trial trial;
    uint64_t seed = 3;

    begin_trial(&trial, 365 * DAY, 1 << 30);
    for (int round = 0; round < 40; round++) {
        size_t goal = trial.windows.count + 1 + random_below(&seed, 16);

        history_destroy(TAKE(trial.history));
        pid_t child = fork();
        if (child == 0)
            work_until_killed(&trial, saved);
        while (*saved < goal && waitpid(child, NULL, WNOHANG) == 0)
            usleep(100);
        usleep(random_below(&seed, 3000));
        assert_true(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);

        for (; trial.windows.count <= *saved; trial.now += 4 * MINUTE)
            vector_push(&trial.windows, (struct time_range){trial.now, trial.now + 4 * MINUTE});
        reopen(&trial);
        size_t held = count_held(&trial, ALWAYS);
        assert_in_range(held, *saved, *saved + 1);
        assert_int_equal(history_status(trial.history).damaged_files, 0);

        trial.windows.count = held;
        trial.now = trial.windows.items[held - 1].end;
    }
}

/* The test that forks comes first, while there is little memory to copy. */
RUN_TESTS(CASE(a_kill_at_any_moment_loses_at_most_the_window_in_hand),
          CASE(a_rollup_of_resident_memory_has_the_last_reading),
          CASE(rollups_keep_totals_through_gaps_restarts_and_a_clock_that_is_set),
          CASE(detail_gives_way_with_age), CASE(no_window_is_on_both_sides_of_a_comparison),
          CASE(age_and_size_are_bounded_and_the_newest_stays),
          CASE(a_rollup_too_large_to_make_leaves_the_parts_that_last),
          CASE(a_rollup_that_replaces_its_parts_cuts_the_tenant_that_makes_it_too_large),
          CASE(one_tenant_cannot_push_the_others_past_off_the_disk),
          CASE(a_large_ordinary_host_keeps_its_parts_rather_than_a_cut_rollup),
          CASE(a_host_with_one_tenant_keeps_its_detail_when_short_of_room),
          CASE(a_damaged_rollup_gives_way_to_its_parts_and_never_replaces_them),
          CASE(what_cannot_be_written_waits_in_memory))

/* A probe's definition, and the arguments that it picks from those of a
 * function. */
#include "lib/probe/mistake.h"
#include "lib/probe/parameters.h"
#include "lib/probe/syntax.h"
#include "tests/fuzz/support/harness.h"

static void check_mistake(const char *text, const struct probe_mistake *mistake)
{
    AUTO_BUFFER struct buffer lines = {0};

    REQUIRE(*mistake->message && mistake->at <= strlen(text));
    probe_mistake_draw(text, mistake->at, &lines);
    REQUIRE(strchr(buffer_text(&lines), '^'));
}

static void check_point(const char *text, const struct probe_point *point,
                        struct probe_names *names)
{
    static struct probe_parameters parameters;
    struct probe_site site = {0};
    struct probe_mistake mistake = {0};

    REQUIRE(point->name && *point->name && point->argument_count <= PROBE_ARGUMENT_LIMIT);
    REQUIRE(point->at <= point->name_at && point->name_at < strlen(text));

    if (parameters.count == 0)
        probe_parameters_of_c(&parameters);
    names->first_of_end = names->count;
    if (!probe_parameters_bind(&parameters, point, &site, names, &mistake)) {
        check_mistake(text, &mistake);
        return;
    }

    REQUIRE(site.argument_count <= PROBE_ARGUMENT_LIMIT);
    REQUIRE(site.argument_count == names->count - names->first_of_end);
    REQUIRE(site.weight == PROBE_WEIGHS_ONE || site.weight < site.argument_count);
}

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    struct probe_definition definition;
    struct probe_mistake mistake = {0};
    struct probe_names names = {0};

    if (probe_definition_parse(&definition, text, "the input", &mistake)) {
        REQUIRE(definition.end_count == 1 || definition.end_count == 2);
        REQUIRE(definition.name && definition.track);
        for (size_t i = 0; i < definition.end_count; i++)
            check_point(text, &definition.ends[i], &names);
    } else {
        check_mistake(text, &mistake);
    }
    probe_definition_deinit(&definition);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("uspan:work(arg:0:s32/name(size),arg:ret/weight,stack,path:/bin/a,pid:7)",
                    "usdt:a:begin(arg:*) ~~ usdt:a:end(arg:1:str) | name:'{arg1} {{', id:t |",
                    "u:ns::f<int>(char const*)(arg:1:ptr)", "tp:sched:sched_switch(arg:prev_pid)",
                    "kret:\"vfs_read\"(arg:ret:u64)", "bpf:program:function", "raw_tp:a");
}

/* The spelling of events and formulas, with the PMUs in devices/ in place of the host's. */
#include <ctype.h>
#include <math.h>

#include "lib/event/event.h"
#include "lib/event/formula.h"
#include "lib/event/spelling.h"
#include "tests/fuzz/support/harness.h"

#define DEVICES "tests/fuzz/devices"

static const double counts[] = {3, 0, 1e18};

static int check_event(void *unused, const char *spec)
{
    struct event event;
    int error = event_parse(spec, DEVICES, &event);

    (void)unused;
    if (error) {
        REQUIRE(error == -ENOENT || error == -ENOTSUP || error == -ERANGE || error == -EINVAL);
        return error;
    }

    REQUIRE(*event.name && strnlen(event.name, sizeof(event.name)) < sizeof(event.name));
    for (const char *letter = event.name; *letter; letter++)
        REQUIRE(isalnum((unsigned char)*letter) || *letter == '-' || *letter == '_');
    REQUIRE(!(event.period && event.frequency) && event.frequency <= EVENT_FREQUENCY_LIMIT);
    REQUIRE(!(event.excludes_user && event.excludes_kernel));
    return (int)(event.config[0] % ARRAY_SIZE(counts));
}

static void check_postfix(const struct formula *formula)
{
    size_t depth = 0;

    REQUIRE(formula->count <= FORMULA_STEP_LIMIT);
    for (size_t i = 0; i < formula->count; i++) {
        bool is_operator = formula->steps[i].kind == STEP_OPERATOR;

        REQUIRE(!is_operator || (depth >= 2 && strchr("+-*/", formula->steps[i].detail)));
        depth = is_operator ? depth - 1 : depth + 1;
    }
    REQUIRE(depth == 1);
}

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    AUTO_FREE char *negated_text = memory_format("0 - (%s)", text);
    struct formula formula;
    struct formula negated;

    check_event(NULL, text);
    if (formula_parse(text, DEVICES, check_event, NULL, &formula))
        return;

    check_postfix(&formula);
    double value = formula_evaluate(&formula, counts);
    if (!isnan(value) && formula_parse(negated_text, DEVICES, check_event, NULL, &negated) == 0)
        REQUIRE(formula_evaluate(&negated, counts) == -value);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("hw:cycles:u@99hz", "sw:task-clock@100000", "r003c:k", "L1-dcache-load-misses",
                    "cpu/event=0x1c2,umask=3,name=mine/u", "cpu/ticks,config2=7/", "power/a/",
                    "100 * (cache-misses + 1.5) / cycles - cpu/ticks//instructions");
}

/* smolderd's file, through every option's setter. What it prints must read back as the same. */
#include "daemon/server/config/settings.h"
#include "lib/config/json.h"
#include "tests/fuzz/support/harness.h"

static const struct command_spec *server_command(void)
{
    AUTO_CONFIGURATION struct configuration flags;
    enum exit_status status;

    REQUIRE(server_settings_read_flags(&flags, 1, (char *[]){"smolderd", NULL}, &status));
    return flags.command;
}

/* Returns false if the text is refused. */
static bool print_again(const char *text, struct buffer *printed)
{
    AUTO_SERVER_SETTINGS struct server_settings settings = {0};
    struct configuration *configuration = &settings.configuration;

    configuration_init(configuration, server_command());
    if (configuration_read_text(configuration, text, "the input") ||
        !configuration_apply(configuration, &settings))
        return false;

    configuration_write(configuration, printed);
    return true;
}

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};

    if (!print_again(text, &first))
        return;

    REQUIRE(print_again(buffer_text(&first), &second));
    REQUIRE(strcmp(buffer_text(&first), buffer_text(&second)) == 0);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS(
        "{\"hz\":19,\"type\":[\"cpu\",\"wall\"],\"window\":1.5,\"max_disk\":\"1GiB\"}",
        "{\"label\":{\"rack\":\"a\"},\"env-label\":[\"RANK=rank\"],\"no-auth\":true}",
        "{\"event\":\"page-faults@10,r1\",\"count\":\"derived:a=cycles/(2*r2)\"}",
        "{\"listen\":\"[::1]:80\",\"socket-mode\":660,\"allow-host\":[\"a\"],\"user\":null}",
        "{\"listen\":\"unix:/a\",\"pid\":[1,\"3-5\"],\"cpus\":0,\"preset\":\"light\"}",
        "{\"push-url\":\"http://localhost:1/a\",\"push-tenant\":\"a\",\"retention\":\"1d\"}");
}

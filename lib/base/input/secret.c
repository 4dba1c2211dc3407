#include "lib/base/input/secret.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

int secret_read(const char *option, const char *path, char **secret)
{
    AUTO_BUFFER struct buffer contents = {0};
    int error = file_read(&contents, SECRET_LIMIT, "%s", path);
    if (error == -EFBIG)
        return log_error(error, "--%s: %s exceeds the limit of %d bytes", option, path,
                         SECRET_LIMIT);
    if (error)
        return log_error(error, "--%s: user %u cannot read %s: %s", option, geteuid(), path,
                         strerror(-error));

    const char *start = text_skip_mark(buffer_text(&contents));
    const char *end = contents.items + contents.count;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;

    bool is_one_line = start < end;
    for (const char *letter = start; letter < end; letter++)
        is_one_line &= !iscntrl((unsigned char)*letter);
    if (!is_one_line)
        return log_error(-EINVAL,
                         "--%s: %s must contain the secret and nothing else, as one line of UTF-8",
                         option, path);

    *secret = memory_format("%.*s", (int)(end - start), start);
    return 0;
}

bool secret_equals(const char *secret, const char *guess)
{
    volatile unsigned difference = 0;

    /* The secret's pointer stops at its end, without a branch. */
    do {
        difference |= (unsigned char)(*secret ^ *guess);
        secret += *secret != '\0';
    } while (*guess++);
    return difference == 0;
}

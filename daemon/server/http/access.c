#include "daemon/server/http/access.h"

#include <limits.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/input/secret.h"
#include "lib/base/log.h"

#define PEM_SIZE_LIMIT (1U << 20)
#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

const char *access_set_host_option(void *member, const char *value)
{
    struct access_settings *settings = member;

    if (settings->host_count == ACCESS_HOST_LIMIT)
        return "at most " STRINGIFY(ACCESS_HOST_LIMIT) " names";
    settings->hosts[settings->host_count++] = value;
    return *value && !value[strspn(value, HOST_LETTERS)] ? NULL : "a host's name, with no port";
}

static int read_pem(const char *option, const char *path, struct buffer *text)
{
    int error = path ? file_read(text, PEM_SIZE_LIMIT, "%s", path) : 0;

    if (error)
        return log_error(error, "--%s: user %u cannot read %s: %s", option, geteuid(), path,
                         strerror(-error));
    if (path && !strstr(buffer_text(text), "-----BEGIN "))
        return log_error(-EINVAL, "--%s: %s is not in PEM form", option, path);
    return 0;
}

int access_load(struct access *access, const struct access_settings *settings,
                const struct listen_address *address)
{
    char own_name[HOST_NAME_MAX + 1] = {0};

    access->checks_host = address->any.sa_family != AF_UNIX && !settings->token_file;
    access->is_open = settings->is_open;
    access->is_public = listener_is_public(address);
    for (size_t i = 0; i < settings->host_count; i++)
        buffer_append_string(&access->hosts, settings->hosts[i]);
    if (access->is_public && gethostname(own_name, sizeof(own_name) - 1) == 0)
        buffer_append_string(&access->hosts, own_name);

    /* The address stays as it was at the start, whatever a reloaded file says. */
    if (access->is_public && !settings->token_file && !settings->is_open)
        return log_error(-EPERM, "smolderd is listening on an address other than loopback, which "
                                 "needs --token-file or --no-auth");

    int error =
        settings->token_file ? secret_read("token-file", settings->token_file, &access->token) : 0;
    if (!error)
        error = read_pem("tls-cert", settings->certificate_file, &access->certificate);
    return error ? error : read_pem("tls-key", settings->key_file, &access->key);
}

void access_deinit(struct access *access)
{
    free(TAKE(access->token));
    vector_deinit(&access->hosts);
    vector_deinit(&access->certificate);
    vector_deinit(&access->key);
}

bool access_allows_host(const struct access *access, const char *header)
{
    struct listen_address address;
    if (!access->checks_host || !header)
        return true;
    if (listener_parse_host(header, &address) &&
        (access->is_public || !listener_is_public(&address)))
        return true;

    size_t length = listener_host_length(header);
    for (struct cursor rest = cursor_over(access->hosts.items, access->hosts.count);
         rest.left > 0;) {
        const char *name = cursor_string(&rest);
        if (strlen(name) == length && strncasecmp(name, header, length) == 0)
            return true;
    }
    return false;
}

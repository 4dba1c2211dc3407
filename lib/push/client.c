#include "lib/push/client.h"

#include <curl/curl.h>
#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/input/secret.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#define URL_LIMIT 2048
#define WORD_LIMIT 256
#define CA_SIZE_LIMIT (4U << 20)
#define CONNECT_SECONDS 10L

struct push_client {
    CURL *transfer;
    char *base_url;
    struct curl_slist *headers;

    char *secret;
    struct buffer reply;
    size_t reply_limit;
    json_t *parsed_reply;
    unsigned attempts;
    char error[CURL_ERROR_SIZE];
};

static bool has_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool is_there = curl_url_get(url, part, &text, 0) == CURLUE_OK;

    curl_free(text);
    return is_there;
}

static bool is_plain_url(const char *text)
{
    CURLU *url = curl_url();
    bool is_plain = strlen(text) <= URL_LIMIT &&
                    curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
                    !has_part(url, CURLUPART_USER) && !has_part(url, CURLUPART_QUERY) &&
                    !has_part(url, CURLUPART_FRAGMENT);

    curl_url_cleanup(url);
    return is_plain;
}

const char *push_set_url_option(void *url, const char *value)
{
    *(const char **)url = value;
    if ((text_starts_with(value, "http://") || text_starts_with(value, "https://")) &&
        is_plain_url(value))
        return NULL;
    return "the server's base URL, such as http://pyroscope:4040, with no query; a password goes "
           "in --push-password-file";
}

const char *push_set_proxy_option(void *proxy, const char *value)
{
    *(const char **)proxy = value;
    return (text_starts_with(value, "http") || text_starts_with(value, "socks")) &&
                   is_plain_url(value)
               ? NULL
               : "a URL such as http://proxy:3128; one with a password goes in the "
                 "variable https_proxy";
}

const char *push_set_word_option(void *word, const char *value)
{
    AUTO_FREE char *printable = memory_copy_string(value);

    *(const char **)word = value;
    text_make_printable(printable);
    return *value && strlen(value) <= WORD_LIMIT && strcmp(printable, value) == 0
               ? NULL
               : "one line of up to " STRINGIFY(WORD_LIMIT) " bytes";
}

static size_t keep_reply(const char *bytes, size_t size, size_t count, void *context)
{
    struct push_client *client = context;

    buffer_append(&client->reply, bytes,
                  MINIMUM(size * count, client->reply_limit - client->reply.count));
    return size * count;
}

static int check_deadline(void *deadline, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return clock_now() > *(const atomic_ullong *)deadline;
}

/* When a connection that it reused dies, libcurl would resend at once, and we would never know. */
static int allow_one_attempt(void *attempts, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    return ++*(unsigned *)attempts == 1 ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static struct curl_slist *append_header(struct curl_slist *headers, const char *name,
                                        const char *value)
{
    AUTO_FREE char *line = memory_format("%s:%s%s", name, *value ? " " : "", value);

    return curl_slist_append(headers, line);
}

void push_client_add_header(struct push_client *client, const char *name, const char *value)
{
    client->headers = append_header(client->headers, name, value);
}

static int set_credentials(struct push_client *client, const struct push_settings *settings)
{
    const char *path = settings->token_file ? settings->token_file : settings->password_file;
    const char *option = settings->token_file ? "push-token-file" : "push-password-file";
    int error = path ? secret_read(option, path, &client->secret) : 0;
    if (!path || error)
        return error;

    if (settings->token_file) {
        AUTO_FREE char *value = memory_format("Bearer %s", client->secret);
        push_client_add_header(client, "Authorization", value);
    } else {
        curl_easy_setopt(client->transfer, CURLOPT_USERNAME, settings->user);
        curl_easy_setopt(client->transfer, CURLOPT_PASSWORD, client->secret);
    }
    return 0;
}

/* It is read now, while we may still be root. */
static int set_authority(struct push_client *client, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_read(&text, CA_SIZE_LIMIT, "%s", path);
    if (error)
        return log_error(error, "--push-ca-file: cannot read %s: %s", path, strerror(-error));
    if (!strstr(buffer_text(&text), "-----BEGIN CERTIFICATE-----"))
        return log_error(-EINVAL, "--push-ca-file: %s has no certificate in PEM form", path);

    curl_easy_setopt(client->transfer, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(client->transfer, CURLOPT_CAINFO_BLOB,
                     (&(struct curl_blob){text.items, text.count, CURL_BLOB_COPY}));
    return 0;
}

static void set_options(struct push_client *client, const struct push_settings *settings,
                        const char *path)
{
    const char *url = settings->url;
    size_t suffix = text_ends_with(url, path) ? strlen(path) : text_ends_with(url, "/");
    CURL *transfer = client->transfer;

    client->base_url = memory_format("%.*s", (int)(strlen(url) - suffix), url);
    push_client_add_header(client, "Expect", "");

    curl_easy_setopt(transfer, CURLOPT_PROXY, settings->proxy);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_PREREQFUNCTION, allow_one_attempt);
    curl_easy_setopt(transfer, CURLOPT_PREREQDATA, &client->attempts);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, client->error);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(transfer, CURLOPT_XFERINFOFUNCTION, check_deadline);
    curl_easy_setopt(transfer, CURLOPT_NOPROGRESS, 0L);
}

int push_client_create(const struct push_settings *settings, const char *path,
                       struct push_client **result)
{
    struct push_client *client = NEW(struct push_client);

    client->transfer = curl_easy_init();
    int error = client->transfer ? set_credentials(client, settings)
                                 : log_error(-EIO, "cannot start libcurl");
    if (!error && settings->ca_file)
        error = set_authority(client, settings->ca_file);
    if (error) {
        push_client_destroy(client);
        return error;
    }

    set_options(client, settings, path);
    *result = client;
    return 0;
}

void push_client_destroy(struct push_client *client)
{
    if (!client)
        return;

    curl_easy_cleanup(client->transfer);
    curl_slist_free_all(client->headers);
    free(client->base_url);
    vector_deinit(&client->reply);
    json_decref(client->parsed_reply);
    free(client->secret);
    free(client);
}

/* A server or a proxy may quote the request that it refuses. */
static bool may_hold_secret(const struct push_client *client, const char *text)
{
    return (client->secret && strstr(text, client->secret)) || strstr(text, "Basic ");
}

static void describe_reply(struct push_client *client, struct push_answer *answer)
{
    const char *body = buffer_text(&client->reply);

    json_decref(client->parsed_reply);
    client->parsed_reply = json_loads(body, 0, NULL);
    answer->body = body;
    answer->reply = client->parsed_reply;
    answer->words = json_string_value(json_object_get(answer->reply, "message")) ?: body;

    const char *words = answer->words;
    if (may_hold_secret(client, words))
        words = "(its message is not shown, since it quotes the credentials)";
    snprintf(answer->message, sizeof(answer->message), "HTTP %ld%s%s", answer->status,
             *words ? ": " : "", words);
}

static const char *describe_silence(const struct push_client *client, CURLcode result)
{
    if (client->attempts > 1)
        return "the server closed the connection without a response";

    /* Here libcurl quotes the variable, with any password that it has. */
    if (text_starts_with(client->error, "Unsupported proxy") || strchr(client->error, '@'))
        return "the proxy's URL is not valid; check --push-proxy, https_proxy and http_proxy";
    return *client->error ? client->error : curl_easy_strerror(result);
}

/* The caller frees them once the request has ended. */
static struct curl_slist *list_headers(const struct push_client *client, const char *content_type)
{
    struct curl_slist *headers = append_header(NULL, "Content-Type", content_type);

    for (const struct curl_slist *header = client->headers; header; header = header->next)
        headers = curl_slist_append(headers, header->data);
    return headers;
}

static CURLcode perform(struct push_client *client, const struct push_method *method,
                        const struct buffer *body, const atomic_ullong *deadline)
{
    AUTO_FREE char *url = memory_format("%s%s", client->base_url, method->path);
    struct curl_slist *headers = list_headers(client, method->content_type);

    client->reply.count = 0;
    client->reply_limit = method->reply_limit;
    client->attempts = 0;
    curl_easy_setopt(client->transfer, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->transfer, CURLOPT_TIMEOUT, method->seconds);
    curl_easy_setopt(client->transfer, CURLOPT_URL, url);
    curl_easy_setopt(client->transfer, CURLOPT_XFERINFODATA, deadline);
    curl_easy_setopt(client->transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
    curl_easy_setopt(client->transfer, CURLOPT_POSTFIELDS, body->count > 0 ? body->items : "");

    CURLcode result = curl_easy_perform(client->transfer);
    curl_easy_setopt(client->transfer, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(headers);
    return result;
}

struct push_answer push_client_post(struct push_client *client, const struct push_method *method,
                                    const struct buffer *body, const atomic_ullong *deadline)
{
    CURLcode result = perform(client, method, body, deadline);
    struct push_answer answer = push_answer_make(PUSH_FAILED, "");
    const char *type = NULL;
    curl_off_t pause = 0;

    curl_easy_getinfo(client->transfer, CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(client->transfer, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(client->transfer, CURLINFO_RETRY_AFTER, &pause);
    answer.was_sent = client->attempts > 0;
    answer.has_timed_out = answer.was_sent && result == CURLE_OPERATION_TIMEDOUT;
    answer.is_whole = result == CURLE_OK;
    answer.is_web_page = type && text_starts_with(type, "text/html");
    answer.pause = (uint64_t)MINIMUM(MAXIMUM(pause, 0), 3600) * SECOND;

    if (answer.status)
        describe_reply(client, &answer);
    else
        snprintf(answer.message, sizeof(answer.message), "%s", describe_silence(client, result));
    text_make_printable(answer.message);
    return answer;
}

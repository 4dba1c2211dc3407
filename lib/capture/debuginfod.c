#include "lib/capture/debuginfod.h"

#include <curl/curl.h>
#include <elf.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash/index.h"
#include "lib/base/log.h"
#include "lib/base/version.h"
#include "lib/capture/debug_cache.h"

#define QUEUE_LIMIT 256
#define CONNECT_SECONDS 10L
#define DOWNLOAD_SECONDS 900L

/* A server may have to unpack a package before it can answer. */
#define STALL_SECONDS 60L
#define STALL_BYTES_PER_SECOND 1024L

/* A server that has failed is not asked about anything for this long. */
#define REST_AFTER_FAILURE (60 * SECOND)

struct server {
    uint64_t rests_until;
    bool has_been_reported;
};

struct attempt {
    char *build_id;
    uint64_t time;
};

struct debuginfod {
    const struct debuginfod_urls *urls;
    struct debug_cache cache;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;

    /* The thread's own. */
    struct server servers[DEBUGINFOD_URL_LIMIT];
    CURLM *transfers;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Build ids. The first is being fetched. */
    VECTOR(char *) queue;
    /* The last few that were fetched or given up on, which are not fetched again at once. */
    VECTOR(struct attempt) attempts;
};

struct download {
    int file;
    uint64_t room;
    bool is_too_large;
    /* A proxy or a misconfigured server may answer anything with a page. */
    bool has_begun;
    bool is_not_elf;
};

enum outcome {
    OUTCOME_FETCHED,
    OUTCOME_MISSING,
    OUTCOME_FAILED,
};

static size_t write_part(const char *bytes, size_t size, size_t count, void *context)
{
    struct download *download = context;

    download->is_too_large = size * count > download->room;
    download->is_not_elf = !download->has_begun && size * count > 0 && bytes[0] != ELFMAG0;
    download->has_begun |= size * count > 0;
    if (download->is_too_large || download->is_not_elf ||
        file_write_all(download->file, bytes, size * count))
        return 0;

    download->room -= size * count;
    return size * count;
}

static CURL *prepare_transfer(const char *url, struct download *download)
{
    CURL *transfer = curl_easy_init();

    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(transfer, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(transfer, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, DOWNLOAD_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, write_part);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, download);
    return transfer;
}

/* Like curl_easy_perform, but ends at once when the client is destroyed. */
static CURLcode perform(struct debuginfod *client, CURL *transfer)
{
    int count = 0;

    curl_multi_add_handle(client->transfers, transfer);
    while (curl_multi_perform(client->transfers, &count) == CURLM_OK && count > 0 &&
           !client->is_stopping)
        curl_multi_poll(client->transfers, NULL, 0, 1000, NULL);

    const CURLMsg *message = curl_multi_info_read(client->transfers, &count);
    CURLcode result = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(client->transfers, transfer);
    return result;
}

/* A URL may hold a password, so a message gives only what follows that. */
static void report_failure(struct debuginfod *client, size_t index, const char *cause)
{
    const char *url = client->urls->items[index];
    const char *at = strrchr(url, '@');

    if (!client->servers[index].has_been_reported && !client->is_stopping)
        log_message(
            "cannot fetch debug files from %s: %s; continuing without them, and trying again later",
            at ? at + 1 : url, cause);
    client->servers[index] = (struct server){clock_now() + REST_AFTER_FAILURE, true};
}

static enum outcome fetch_from(struct debuginfod *client, size_t index, const char *build_id)
{
    AUTO_FREE char *url =
        memory_format("%s/buildid/%s/debuginfo", client->urls->items[index], build_id);
    AUTO_CLOSE int file = debug_cache_begin(&client->cache, build_id);
    struct download download = {file, client->cache.size_limit};
    long status = 0;

    if (file < 0) {
        report_failure(client, index, "the cache cannot be written to");
        return OUTCOME_FAILED;
    }

    CURL *transfer = prepare_transfer(url, &download);
    CURLcode result = perform(client, transfer);
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(transfer);

    if (debug_cache_finish(&client->cache, build_id, result == CURLE_OK) == 0 && result == CURLE_OK)
        return OUTCOME_FETCHED;
    if (download.is_too_large)
        log_message("the debug file for build id %s is larger than --debuginfod-cache-size",
                    build_id);
    if (download.is_too_large || status == 404)
        return OUTCOME_MISSING;

    report_failure(client, index,
                   download.is_not_elf ? "its response is not an ELF file"
                                       : curl_easy_strerror(result));
    return OUTCOME_FAILED;
}

static void fetch(struct debuginfod *client, const char *build_id)
{
    bool is_missing_everywhere = true;
    enum outcome outcome = OUTCOME_MISSING;

    for (size_t i = 0; i < client->urls->count && outcome != OUTCOME_FETCHED; i++) {
        outcome = clock_now() < client->servers[i].rests_until ? OUTCOME_FAILED
                                                               : fetch_from(client, i, build_id);
        is_missing_everywhere &= outcome == OUTCOME_MISSING;
    }

    if (is_missing_everywhere)
        debug_cache_set_missing(&client->cache, build_id);
    debug_cache_trim(&client->cache);
}

/* Takes the build id. */
static void remember_attempt(struct debuginfod *client, char *build_id)
{
    if (client->attempts.count == QUEUE_LIMIT) {
        free(client->attempts.items[0].build_id);
        vector_remove(&client->attempts, 0, 1);
    }
    vector_push(&client->attempts, (struct attempt){build_id, clock_now()});
}

static void *work(void *context)
{
    struct debuginfod *client = context;

    pthread_mutex_lock(&client->lock);
    while (!client->is_stopping) {
        if (client->queue.count == 0) {
            pthread_cond_wait(&client->changed, &client->lock);
            continue;
        }

        char *build_id = client->queue.items[0];
        pthread_mutex_unlock(&client->lock);
        fetch(client, build_id);
        pthread_mutex_lock(&client->lock);

        vector_remove(&client->queue, 0, 1);
        remember_attempt(client, build_id);
        pthread_cond_broadcast(&client->changed);
    }
    pthread_mutex_unlock(&client->lock);
    return NULL;
}

struct debuginfod *debuginfod_create(const struct debuginfod_urls *urls, int directory,
                                     uint64_t size_limit)
{
    struct debuginfod *client = NEW(struct debuginfod);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->urls = urls;
    client->cache = (struct debug_cache){directory, size_limit};
    vector_for_each(urls, url)
        client->cache.servers ^= hash_bytes(*url, strlen(*url));
    client->transfers = curl_multi_init();
    pthread_mutex_init(&client->lock, NULL);
    pthread_cond_init(&client->changed, NULL);
    return client;
}

void debuginfod_destroy(struct debuginfod *client)
{
    if (!client)
        return;

    pthread_mutex_lock(&client->lock);
    client->is_stopping = true;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
    curl_multi_wakeup(client->transfers);
    if (client->has_thread)
        pthread_join(client->thread, NULL);

    vector_for_each(&client->queue, build_id)
        free(*build_id);
    vector_for_each(&client->attempts, attempt)
        free(attempt->build_id);
    vector_deinit(&client->queue);
    vector_deinit(&client->attempts);
    curl_multi_cleanup(client->transfers);
    cleanup_descriptor(&client->cache.directory);
    free(client);
}

static bool is_queued(const struct debuginfod *client, const char *build_id)
{
    vector_for_each(&client->queue, queued) {
        if (strcmp(*queued, build_id) == 0)
            return true;
    }
    return false;
}

static bool was_just_tried(const struct debuginfod *client, const char *build_id)
{
    vector_for_each(&client->attempts, attempt) {
        if (strcmp(attempt->build_id, build_id) == 0 &&
            clock_now() < attempt->time + REST_AFTER_FAILURE)
            return true;
    }
    return false;
}

int debuginfod_open(struct debuginfod *client, const char *build_id, uint64_t deadline)
{
    struct timespec until = clock_to_timespec(deadline);
    int file = debug_cache_open(&client->cache, build_id);

    if (file >= 0 || debug_cache_is_missing(&client->cache, build_id))
        return file;
    if (!client->has_thread)
        client->has_thread = pthread_create(&client->thread, NULL, work, client) == 0;

    pthread_mutex_lock(&client->lock);
    if (!is_queued(client, build_id) && !was_just_tried(client, build_id) &&
        client->queue.count < QUEUE_LIMIT) {
        vector_push(&client->queue, memory_copy_string(build_id));
        pthread_cond_broadcast(&client->changed);
    }
    while (is_queued(client, build_id) && clock_now() < deadline)
        pthread_cond_clockwait(&client->changed, &client->lock, CLOCK_MONOTONIC, &until);
    bool is_under_way = is_queued(client, build_id);
    pthread_mutex_unlock(&client->lock);

    return is_under_way ? -EINPROGRESS : debug_cache_open(&client->cache, build_id);
}

void debuginfod_reject(struct debuginfod *client, const char *build_id)
{
    log_message("debuginfod sent a file that does not match build id %s; ignoring it", build_id);
    debug_cache_set_missing(&client->cache, build_id);
}

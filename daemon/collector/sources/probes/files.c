#include "daemon/collector/sources/probes/files.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/proc/opener.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id"

static int start_inspector(void *context, unsigned number)
{
    const struct probe_files *files = context;

    return inspectors_start(files->inspectors, (struct inspector_place){INSPECTOR_NAMER, number});
}

void probe_files_init(struct probe_files *files, struct inspectors *inspectors)
{
    *files = (struct probe_files){inspectors};
    inspector_client_init(&files->client,
                          (struct inspector_rules){INSPECTOR_JOB_SECONDS * SECOND, 1, 1},
                          (struct inspector_owner){start_inspector}, files);
}

void probe_files_deinit(struct probe_files *files)
{
    vector_for_each(&files->all, entry) {
        struct probe_file *file = *entry;

        cleanup_descriptor(&file->descriptor);
        cleanup_descriptor(&file->root);
        vector_deinit(&file->needs);
        free(file->path);
        free(file);
    }
    vector_deinit(&files->all);
    inspector_client_deinit(&files->client);
}

struct probe_file *probe_files_adopt(struct probe_files *files, int descriptor, int root,
                                     const char *path)
{
    AUTO_CLOSE int owned = descriptor;
    struct file_identity identity;

    if (owned < 0 || file_identity_read(owned, &identity))
        return NULL;

    vector_for_each(&files->all, known) {
        if ((*known)->identity.device == identity.device &&
            (*known)->identity.inode == identity.inode)
            return *known;
    }

    struct probe_file *file = NEW(struct probe_file);
    *file = (struct probe_file){TAKE_DESCRIPTOR(owned), fcntl(root, F_DUPFD_CLOEXEC, 0),
                                memory_copy_string(path), identity};
    vector_push(&files->all, file);
    return file;
}

static int open_from(int root, const char *path)
{
    return root >= 0 ? opener_open_in_root(root, path) : opener_open_own(path);
}

struct probe_file *probe_files_open(struct probe_files *files, int root, const char *path)
{
    return probe_files_adopt(files, open_from(root, path), root, path);
}

static int ask(struct probe_files *files, uint32_t type, const struct buffer *body,
               const int *descriptors, size_t descriptor_count, struct message *answer)
{
    struct inspector_job job = {type, .body = *body, descriptors, descriptor_count};

    return inspector_client_ask(&files->client, &job, clock_now() + INSPECTOR_JOB_SECONDS * SECOND,
                                answer);
}

bool probe_files_read_needs(struct probe_files *files, struct probe_file *file,
                            struct file_needs *needs)
{
    AUTO_MESSAGE struct message answer = {0};

    if (!file->has_listed_needs &&
        !ask(files, INSPECTOR_LIST_NEEDS, &(struct buffer){0}, &file->descriptor, 1, &answer))
        buffer_append(&file->needs, answer.body.items, answer.body.count);
    file->has_listed_needs = true;

    needs->libraries = cursor_over(file->needs.items, file->needs.count);
    needs->build_id = cursor_string(&needs->libraries);
    needs->rpath = cursor_string(&needs->libraries);
    needs->runpath = cursor_string(&needs->libraries);
    return !needs->libraries.failed;
}

static int open_debug_file(struct probe_files *files, struct probe_file *file)
{
    struct file_needs needs;

    if (!probe_files_read_needs(files, file, &needs) || strlen(needs.build_id) < 4 ||
        needs.build_id[strspn(needs.build_id, "0123456789abcdef")])
        return -ENOENT;

    AUTO_FREE char *path =
        memory_format(DEBUG_DIRECTORY "/%.2s/%s.debug", needs.build_id, needs.build_id + 2);
    int descriptor = open_from(file->root, path);
    return descriptor >= 0 ? descriptor : open_from(-1, path);
}

int probe_files_locate(struct probe_files *files, struct probe_file *file, enum place_kind kind,
                       const char *provider, const char *name, struct message *answer)
{
    AUTO_CLOSE int debug = open_debug_file(files, file);
    AUTO_BUFFER struct buffer body = {0};
    uint32_t number = kind;

    buffer_append_value(&body, number);
    buffer_append_string(&body, provider);
    buffer_append_string(&body, name);
    return ask(files, INSPECTOR_LOCATE, &body, (int[]){file->descriptor, debug}, debug < 0 ? 1 : 2,
               answer);
}

void probe_file_list_add(struct probe_file_list *list, struct probe_file *file)
{
    vector_for_each(list, known) {
        if (*known == file)
            return;
    }
    if (file)
        vector_push(list, file);
}

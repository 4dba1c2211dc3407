#include "lib/proc/cgroup_labels.h"

#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

/* A UUID, or the hash that a static pod has in its place. */
#define POD_UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32

static void replace(char **label, char *value)
{
    free(*label);
    *label = value;
}

/* "ID", "docker-ID.scope", "libpod-ID.scope", "crio-ID", "SLICE:cri-containerd:ID" and the like. */
static char *find_container_id(const char *part)
{
    size_t length = strlen(part) - (text_ends_with(part, ".scope") ? strlen(".scope") : 0);

    /* CRI-O's and Podman's monitor is named for its container, but runs outside it. */
    if (length < CONTAINER_ID_LENGTH || strstr(part, "conmon-"))
        return NULL;

    const char *id = part + length - CONTAINER_ID_LENGTH;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || (id > part && !strchr("-:", id[-1])))
        return NULL;
    return memory_format("%.*s", CONTAINER_ID_LENGTH, id);
}

/* "podUID", or systemd's "kubepods-burstable-podUID.slice", where the dashes are underscores. */
static char *find_pod_uid(const char *part)
{
    const char *inner = strstr(part, "-pod");
    const char *mark = text_starts_with(part, "pod") ? part : inner ? inner + 1 : NULL;
    size_t length = mark ? strspn(mark + strlen("pod"), HEX_DIGITS "-_") : 0;

    if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
        return NULL;

    char *uid = memory_format("%.*s", (int)length, mark + strlen("pod"));
    for (char *underscore = uid; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return uid;
}

/* systemd-run makes up names such as run-u42 and run-r3f9c, and Podman uses container ids. */
static bool is_made_up(const char *name)
{
    if (text_starts_with(name, "run-") && name[4] && strchr("urp", name[4]))
        return name[5] && strchr(HEX_DIGITS, name[5]) &&
               name[5 + strspn(name + 5, HEX_DIGITS "-i")] == '\0';

    for (; *name; name++) {
        if (strspn(name, HEX_DIGITS) >= STATIC_POD_UID_LENGTH)
            return true;
    }
    return false;
}

static char *find_service(const char *part)
{
    size_t length = strlen(part) - strlen(".service");
    char *name = memory_format("%.*s", (int)MINIMUM(length, strcspn(part, "@")), part);

    if (!*name || is_made_up(name))
        replace(&name, NULL);
    return name;
}

/* From the root down, so that the innermost of each kind is the one that stays. */
static void read_path(const char *path, struct cgroup_labels *labels)
{
    AUTO_FREE char *parts = memory_copy_string(path);

    for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
        char *container_id = find_container_id(part);
        char *pod_uid = find_pod_uid(part);

        if (text_ends_with(part, ".service"))
            replace(&labels->service, find_service(part));
        else if (container_id || text_ends_with(part, ".scope"))
            replace(&labels->service, NULL);

        if (container_id)
            replace(&labels->container_id, container_id);
        if (pod_uid)
            replace(&labels->pod_uid, pod_uid);
    }
    labels->cgroup = memory_copy_string(path);
}

/* How much a hierarchy is likely to tell. */
static int rank_of(const char *controllers, const char *path)
{
    if (strcmp(path, "/") == 0)
        return 1;

    int rank = strcmp(controllers, "name=systemd") == 0 ? 3 : 2;
    return *controllers ? rank : 4;
}

static bool names_container(const char *path)
{
    struct cgroup_labels labels = {0};

    read_path(path, &labels);
    bool has_id = labels.container_id != NULL;
    cgroup_labels_deinit(&labels);
    return has_id;
}

/* Lines of "NUMBER:CONTROLLERS:PATH". On a host with both versions, a runtime may use only v1. */
void cgroup_labels_parse(const char *text, struct cgroup_labels *labels)
{
    AUTO_FREE char *lines = memory_copy_string(text);
    const char *best = NULL;
    int best_rank = 0;

    for (char *rest = lines, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path)
            continue;

        int rank = rank_of(controllers, path) + (names_container(path) ? 10 : 0);
        if (rank > best_rank) {
            best = path;
            best_rank = rank;
        }
    }

    *labels = (struct cgroup_labels){0};
    if (best)
        read_path(best, labels);
}

void cgroup_labels_deinit(struct cgroup_labels *labels)
{
    free(labels->cgroup);
    free(labels->service);
    free(labels->container_id);
    free(labels->pod_uid);
}

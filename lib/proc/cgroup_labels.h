/*
 * Derives a process's service, container and pod from its cgroups, without asking systemd or a
 * container runtime.
 */
#pragma once

/* Each is allocated, or NULL. */
struct cgroup_labels {
    char *cgroup;
    /* Only a systemd service with a lasting name, without its instance or suffix. */
    char *service;
    char *container_id;
    char *pod_uid;
};

/* Takes the text of /proc/PID/cgroup, for v1, v2 or both. */
void cgroup_labels_parse(const char *text, struct cgroup_labels *labels);
void cgroup_labels_deinit(struct cgroup_labels *labels);

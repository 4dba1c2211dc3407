/* /proc/PID/cgroup, whose paths a tenant may choose. */
#include "lib/proc/cgroup_labels.h"
#include "tests/fuzz/support/harness.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER HEX_DIGITS HEX_DIGITS HEX_DIGITS HEX_DIGITS

void fuzz_one(struct cursor input)
{
    AUTO_FREE char *text = fuzz_text(input);
    struct cgroup_labels labels;

    cgroup_labels_parse(text, &labels);
    if (!labels.cgroup) {
        REQUIRE(!labels.service && !labels.container_id && !labels.pod_uid);
        return;
    }

    REQUIRE(strstr(text, labels.cgroup) && !strchr(labels.cgroup, '\n'));
    if (labels.service)
        REQUIRE(*labels.service && strstr(labels.cgroup, labels.service) &&
                !strpbrk(labels.service, "/@"));
    if (labels.container_id)
        REQUIRE(strspn(labels.container_id, HEX_DIGITS) == strlen(CONTAINER) &&
                strstr(labels.cgroup, labels.container_id));
    if (labels.pod_uid)
        REQUIRE(strspn(labels.pod_uid, HEX_DIGITS "-") == strlen(labels.pod_uid));
    cgroup_labels_deinit(&labels);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("0::/system.slice/getty@tty1.service\n", "0::/system.slice/run-u42.service\n",
                    "2:cpu:/docker/" CONTAINER "\n1:name=systemd:/a.scope\n0::/\n",
                    "0::/kubepods-pod01234567_0123_0123_0123_0123456789ab.slice/crio-" CONTAINER
                    ".scope\n");
}

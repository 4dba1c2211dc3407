#include "lib/base/macros.h"
#include "lib/proc/cgroup_labels.h"
#include "tests/unit/support/test.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "11111111-2222-3333-4444-555555555555"
#define POD_SLICE "kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice"
#define STATIC_POD "0123456789abcdef0123456789abcdef"

struct example {
    const char *text;
    const char *service;
    const char *container_id;
    const char *pod_uid;
};

static void check(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct cgroup_labels labels;

        cgroup_labels_parse(example->text, &labels);
        assert_string_equal(labels.service ?: "", example->service ?: "");
        assert_string_equal(labels.container_id ?: "", example->container_id ?: "");
        assert_string_equal(labels.pod_uid ?: "", example->pod_uid ?: "");
        cgroup_labels_deinit(&labels);
    }
}

TEST(a_service_is_named_without_anything_that_varies)
{
    const struct example examples[] = {
        {"0::/system.slice/nginx.service\n", "nginx"},
        {"0::/system.slice/systemd-udevd.service/udev\n", "systemd-udevd"},
        {"0::/system.slice/system-sshd.slice/sshd@4-10.0.0.1:22.service\n", "sshd"},
        {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/pipewire.service\n",
         "pipewire"},
        {"0::/system.slice/run-parts.service\n", "run-parts"},
        {"3:cpu:/system.slice\n1:name=systemd:/system.slice/cron.service\n0::/\n", "cron"},
        {"0::/user.slice/user-1000.slice/session-3.scope\n"},
        {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope\n"},
        {"0::/system.slice/run-u172.service\n"},
        {"0::/system.slice/run-r0123456789abcdef0123456789abcdef.service\n"},
        {"0::/system.slice/run-p1234-i5678.service\n"},
        {"0::/system.slice/" ID "-5f3c.service\n"},
        {"0::/\n"},
        {"nonsense"},
        {""},
    };

    check(examples, ARRAY_SIZE(examples));
}

TEST(containers_and_pods_are_found_for_each_runtime_and_version)
{
    const struct example examples[] = {
        {"0::/system.slice/docker-" ID ".scope\n", NULL, ID},
        {"4:cpu,cpuacct:/docker/" ID "\n0::/system.slice/containerd.service\n", NULL, ID},
        {"0::/default/" ID "\n", NULL, ID},
        {"0::/machine.slice/libpod-" ID ".scope/container\n", NULL, ID},
        {"0::/system.slice/web.service/libpod-payload-" ID "\n", NULL, ID},
        {"0::/machine.slice/libpod-" ID ".scope/container/system.slice/httpd.service\n", "httpd",
         ID},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n"},
        {"0::/kubepods.slice/kubepods-burstable.slice/" POD_SLICE "/cri-containerd-" ID ".scope\n",
         NULL, ID, POD},
        {"0::/kubepods.slice/" POD_SLICE "/crio-" ID ".scope\n", NULL, ID, POD},
        {"0::/kubepods.slice/" POD_SLICE "/crio-conmon-" ID ".scope\n", NULL, NULL, POD},
        {"5:memory:/kubepods/besteffort/pod" POD "/" ID "\n", NULL, ID, POD},
        {"5:memory:/kubepods/pod" STATIC_POD "/crio-" ID "\n", NULL, ID, STATIC_POD},
        {"2:pids:/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID "\n", NULL, ID,
         POD},
    };

    check(examples, ARRAY_SIZE(examples));
}

RUN_TESTS(CASE(a_service_is_named_without_anything_that_varies),
          CASE(containers_and_pods_are_found_for_each_runtime_and_version))

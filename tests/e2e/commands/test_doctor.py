"""smolder doctor, on this host and on hosts that a private mount namespace breaks."""
import json
import os
import shutil
from contextlib import closing

import pytest

from support.programs import run
from support.pyroscope import Receiver
from support.workloads import BUILD


@pytest.fixture
def doctor(smolder, scratch):
    """Gives each finding by its check, once the status agrees and no fault lacks a remedy."""

    def ask(*wrapper, settings="{}", program=smolder, **variables):
        path = scratch / "smolderd.json"
        path.write_text(settings)
        command = [*wrapper, program, "doctor", "--json", "--config", path]
        result = run(*command, env={**os.environ, **variables})

        findings = json.loads(result.stdout)
        assert result.stderr == ""
        assert result.returncode == any(each["result"] == "failed" for each in findings)
        assert all(each["remedy"] for each in findings if each["result"] in ("limited", "failed"))
        return {each["check"]: each for each in findings}

    return ask


def failed(findings):
    return {check for check, finding in findings.items() if finding["result"] == "failed"}


def after(preparation):
    return "unshare", "--mount", "sh", "-c", f'{preparation} && exec "$@"', "sh"


def test_a_good_host_passes_and_its_pmu_is_as_perf_finds_it(doctor, prefix):
    findings = doctor()
    assert not failed(findings) and findings["sampling"]["result"] == "ok"
    assert os.uname().release in findings["kernel"]["found"]
    assert findings["gpu shim"]["found"] == str(prefix / "lib" / "libsmolder-gpu.so")
    assert findings["push"]["result"] == "absent"

    has_counters = "not supported" not in run("perf", "stat", "-e", "cycles", "true").stderr
    assert (findings["pmu"]["result"] != "absent") == has_counters


def test_a_user_without_privilege_is_told_what_is_missing(smolder, scratch):
    (scratch / "empty.json").write_text("{}")
    result = run(smolder, "doctor", "--config", scratch / "empty.json", user=65534)
    assert result.returncode == 1
    assert "failed   capabilities    this process lacks CAP_SYS_ADMIN, CAP_SYS_PT" in result.stdout
    assert "remedy: run smolder with sudo" in result.stdout


def test_a_kernel_without_btf_fails(doctor):
    findings = doctor(*after("mount -t tmpfs none /sys/kernel/btf"))
    assert failed(findings) == {"btf", "sampling"}
    assert "CONFIG_DEBUG_INFO_BTF" in findings["btf"]["remedy"]


def test_a_broken_installation_is_named(doctor, prefix, scratch):
    shutil.copytree(prefix / "bin", scratch / "bin")
    findings = doctor(program=scratch / "bin" / "smolder")
    assert failed(findings) == {"sampling"} and "smolder-collector" in findings["sampling"]["found"]
    assert findings["gpu shim"]["result"] == "limited"


@pytest.mark.parametrize(
    "variables, cuda, cupti", [({}, "13.2", "13"), ({"DOUBLE_OLD_DRIVER": "1"}, "12.8", "12")]
)
def test_the_libcupti_that_suits_the_driver_is_found(doctor, variables, cuda, cupti):
    findings = doctor(LD_LIBRARY_PATH=str(BUILD / "tests" / "gpu"), **variables)
    assert findings["cuda"]["found"].endswith(f"CUDA {cuda}")
    assert findings["cupti"]["found"].endswith(f"tests/gpu/libcupti.so.{cupti}")


def test_a_mistake_in_the_configuration_is_quoted(doctor):
    findings = doctor(settings='{"retentoin": "1d"}')
    assert failed(findings) == {"configuration"}
    assert "retentoin" in findings["configuration"]["found"]


def test_the_push_target_is_tried(doctor):
    with closing(Receiver()) as receiver:
        settings = json.dumps({"push-url": receiver.url})
        assert doctor(settings=settings)["push"]["result"] == "ok"
    assert failed(doctor(settings=settings)) == {"push"}

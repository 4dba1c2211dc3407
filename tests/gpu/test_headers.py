"""What we declare of NVIDIA's interfaces, against their own headers and libraries. Needs no GPU."""
import os
import re
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import pytest

from gpu.readout import run_with_readout
from support.programs import run
from support.workloads import BUILD, ROOT, conda_environment

PACKAGES = "cuda-cupti-dev cuda-cudart-dev cuda-crt-dev_linux-64 cuda-nvml-dev cuda-nvtx-dev"
HEADERS = ["include/cupti.h", "include/cuda.h", "include/nvml.h"]
DOUBLE = BUILD / "tests" / "gpu"

Toolkit = namedtuple("Toolkit", "flags headers cupti")

PROGRAM = r"""
#include <stdio.h>
#include <cupti.h>
#include <nvml.h>
#include <nvtx3/nvToolsExt.h>
#include "lib/gpu/nvml_interface.h"
#include "shim/gpu/call_kinds.h"
#include "shim/gpu/cupti.h"
#include "shim/gpu/nvtx.h"

#define SAME(ours, theirs) printf("%s %s\n", (ours) == (theirs) ? "same" : "DIFFERENT", #theirs);
#define MEMBER(ours, our_member, theirs, their_member) \
    SAME(offsetof(struct ours, our_member) << 8 | sizeof(((struct ours *)0)->our_member), \
         offsetof(theirs, their_member) << 8 | sizeof(((theirs *)0)->their_member))

int main(void)
{
    CHECKS
}
"""

CONSTANTS = """
    CUPTI_OK CUPTI_SUCCESS
    CUPTI_NOT_INITIALIZED CUPTI_ERROR_NOT_INITIALIZED
    CUPTI_HAS_SUBSCRIBER CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
    CUPTI_DOMAIN_DRIVER CUPTI_CB_DOMAIN_DRIVER_API
    CUPTI_DOMAIN_RUNTIME CUPTI_CB_DOMAIN_RUNTIME_API
    CUPTI_DOMAIN_STATE CUPTI_CB_DOMAIN_STATE
    CUPTI_STATE_FATAL CUPTI_CBID_STATE_FATAL_ERROR
    CUPTI_ENTERING CUPTI_API_ENTER
    CUPTI_KIND_COPY CUPTI_ACTIVITY_KIND_MEMCPY
    CUPTI_KIND_MEMSET CUPTI_ACTIVITY_KIND_MEMSET
    CUPTI_KIND_DEVICE CUPTI_ACTIVITY_KIND_DEVICE
    CUPTI_KIND_KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
    CUPTI_KIND_PEER_COPY CUPTI_ACTIVITY_KIND_MEMCPY2
    CUPTI_FLUSH_FORCED CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
    NVTX_TABLE_CALLBACKS NVTX_ETID_CALLBACKS
    NVTX_MODULE_CORE NVTX_CB_MODULE_CORE
    NVTX_PUSH_ATTRIBUTES NVTX_CBID_CORE_RangePushEx
    NVTX_PUSH_TEXT NVTX_CBID_CORE_RangePushA
    NVTX_PUSH_WIDE NVTX_CBID_CORE_RangePushW
    NVTX_POP NVTX_CBID_CORE_RangePop
    NVTX_MODULE_DOMAINS NVTX_CB_MODULE_CORE2
    NVTX_DOMAIN_PUSH NVTX_CBID_CORE2_DomainRangePushEx
    NVTX_DOMAIN_POP NVTX_CBID_CORE2_DomainRangePop
    NVTX_REGISTER_TEXT NVTX_CBID_CORE2_DomainRegisterStringA
    NVTX_REGISTER_WIDE NVTX_CBID_CORE2_DomainRegisterStringW
    NVTX_CREATE_DOMAIN_TEXT NVTX_CBID_CORE2_DomainCreateA
    NVTX_CREATE_DOMAIN_WIDE NVTX_CBID_CORE2_DomainCreateW
    NVTX_TEXT NVTX_MESSAGE_TYPE_ASCII
    NVTX_WIDE NVTX_MESSAGE_TYPE_UNICODE
    NVTX_REGISTERED NVTX_MESSAGE_TYPE_REGISTERED
    NVML_TEXT_SIZE NVML_DEVICE_UUID_V2_BUFFER_SIZE
    NVML_TEXT_SIZE NVML_DEVICE_NAME_V2_BUFFER_SIZE
    NVML_GRAPHICS_CLOCK NVML_CLOCK_GRAPHICS
    NVML_PROCESSOR_CLOCK NVML_CLOCK_SM
    NVML_MEMORY_CLOCK NVML_CLOCK_MEM
"""

THROTTLE_REASONS = {
    "idle": "GpuIdle",
    "application_setting": "ApplicationsClocksSetting",
    "power_cap": "SwPowerCap",
    "hardware_slowdown": "HwSlowdown",
    "sync_boost": "SyncBoost",
    "software_thermal": "SwThermalSlowdown",
    "hardware_thermal": "HwThermalSlowdown",
    "power_brake": "HwPowerBrakeSlowdown",
    "display_setting": "DisplayClockSetting",
}

TIMES = "kind:kind begin:start end:end device:deviceId context:contextId stream:streamId "
TRANSFER = TIMES + "size:bytes "

# Our struct, a pattern for every version of theirs that CUDA 12 or 13 may write, and the members.
STRUCTS = [
    (
        "cupti_kernel",
        r"CUpti_ActivityKernel(?:9|1\d)",
        TIMES + "completed:completed correlation:correlationId grid:gridId name:name",
    ),
    (
        "cupti_transfer",
        r"CUpti_ActivityMemcpy[5-9]",
        TRANSFER
        + "copy_kind:copyKind correlation:correlationId runtime_correlation:runtimeCorrelationId",
    ),
    ("cupti_transfer", r"CUpti_ActivityMemset[4-9]", TRANSFER + "correlation:correlationId"),
    (
        "cupti_transfer",
        r"CUpti_ActivityMemcpyPtoP[4-9]",
        TRANSFER + "copy_kind:copyKind peer_correlation:correlationId",
    ),
    (
        "cupti_call",
        "CUpti_CallbackData",
        "site:callbackSite function_name:functionName parameters:functionParams "
        "result:functionReturnValue correlation:correlationId",
    ),
    (
        "cupti_subscriber",
        "CUpti_SubscriberParams",
        "size:structSize name:subscriberName holder:oldSubscriberName "
        "holder_size:oldSubscriberSize",
    ),
    ("cupti_state", "CUpti_StateData", "error:notification.result"),
    (
        "nvtx_callbacks",
        "NvtxExportTableCallbacks",
        "size:struct_size get_functions:GetModuleFunctionTable",
    ),
    (
        "nvtx_attributes",
        "nvtxEventAttributes_v2",
        "version:version size:size message_type:messageType message:message",
    ),
    ("nvml_utilization", "nvmlUtilization_t", "processor_percent:gpu memory_percent:memory"),
    ("nvml_memory", "nvmlMemory_t", "total:total free:free used:used"),
]

NEW_IN_13 = "CUpti_SubscriberParams", "cuptiSubscribe_v2"

# The first that matches a function's name gives its kind.
CALL_KINDS = [
    ("Node|HostFunc|^cu64|ToCig", "IGNORED"),
    ("GraphLaunch", "GRAPH"),
    ("Launch", "KERNEL"),
    ("Memcpy.*Batch", "BATCH"),
    ("Memcpy|Memset", "TRANSFER"),
    ("BeginCapture", "BEGIN_CAPTURE"),
    ("EndCapture", "END_CAPTURE"),
    ("", "IGNORED"),
]


def chosen():
    """The toolkit that is installed, if it is whole, and both versions from conda-forge."""
    installed = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    toolkits = [installed] if all(any(installed.glob(f"**/{name}")) for name in HEADERS) else []
    return toolkits + (["12", "13"] if shutil.which("micromamba") or not toolkits else [])


@pytest.fixture(scope="module", params=chosen(), ids=str)
def toolkit(request):
    root = request.param
    if isinstance(root, str):
        root = conda_environment(f"cuda{root}", f"cuda-version={root}", *PACKAGES.split())

    def find(pattern):
        return next(root.resolve().glob(f"**/{pattern}"))

    folders = {find(name).parent for name in HEADERS}
    flags = [f"-I{ROOT}", *(f"-isystem{folder}" for folder in folders)]
    includes = PROGRAM[: PROGRAM.index('#include "')]
    headers = run("gcc", "-E", "-P", *flags, "-x", "c", "-", input=includes, check=True).stdout
    return Toolkit(flags, headers, find("libcupti.so.1[23]"))


def is_too_new(name, toolkit):
    return name in NEW_IN_13 and toolkit.cupti.suffix == ".12"


def assert_same(toolkit, checks, folder):
    (folder / "check.c").write_text(PROGRAM.replace("CHECKS", "\n".join(checks)))
    built = run("gcc", "-w", *toolkit.flags, "-o", "check", "check.c", cwd=folder)
    assert built.returncode == 0, built.stderr

    results = run(folder / "check", check=True).stdout.splitlines()
    assert len(results) == len(checks) > 0
    assert [line for line in results if not line.startswith("same")] == []


def declared(*paths):
    return re.sub(r"(?s)/\*.*?\*/", "", "".join((ROOT / path).read_text() for path in paths))


OURS = declared("shim/gpu/cupti.h", "shim/gpu/nvtx.h", "lib/gpu/nvml_interface.h")


def listed(macro):
    return re.findall(r"X\((\w+)\)", re.search(rf"{macro}\(X\)((?:.*\\\n)*.*)", OURS)[1])


def test_every_constant(toolkit, tmp_path):
    pairs = [line.split() for line in CONSTANTS.strip().splitlines()]
    enumerators = re.findall(r"[A-Z][A-Z_]+", " ".join(re.findall(r"(?s)enum \{(.*?)\}", OURS)))
    assert set(enumerators) <= {ours for ours, _ in pairs}

    for number, kind in enumerate(listed("CUPTI_COPY_KINDS"), 1):
        pairs.append((number, f"CUPTI_ACTIVITY_MEMCPY_KIND_{kind.upper()}"))
    for bit, reason in enumerate(listed("NVML_THROTTLE_REASONS")):
        pairs.append((1 << bit, f"nvmlClocksThrottleReason{THROTTLE_REASONS[reason]}"))
    assert_same(toolkit, [f"SAME({ours}, {theirs})" for ours, theirs in pairs], tmp_path)


def test_every_member_in_every_version_of_its_struct(toolkit, tmp_path):
    checks, checked = [], set()
    for ours, pattern, members in STRUCTS:
        versions = set(re.findall(rf"\b{pattern}\b", toolkit.headers))
        assert bool(versions) != is_too_new(pattern, toolkit), pattern
        for our_member, their_member in (member.split(":") for member in members.split()):
            checked.add((ours, our_member))
            checks += [f"MEMBER({ours}, {our_member}, {each}, {their_member})" for each in versions]

    for name, body in re.findall(r"(?s)struct (\w+_\w+) \{(.*?)\n\}", OURS):
        members = set(re.findall(r"(\w+)(?:;|\)\()", body))
        assert {(name, member) for member in members} <= checked
    assert_same(toolkit, checks, tmp_path)


def test_every_function_that_starts_work_is_followed_and_no_other(toolkit, tmp_path):
    checks = []
    for api in "DRIVER", "RUNTIME":
        prefix = f"CUPTI_{api}_TRACE_CBID_"
        for name in re.findall(rf"{prefix}(_*cu\w+) =", toolkit.headers):
            kind = next(kind for pattern, kind in CALL_KINDS if re.search(pattern, name))
            checks.append(f"SAME(CALL_{kind}, {api.lower()}_calls[{prefix}{name}])")
    assert len(checks) > 1000
    assert_same(toolkit, checks, tmp_path)


def test_every_function_takes_as_many_arguments_as_we_pass(toolkit):
    functions = re.findall(r"(?s)X\(\w+, (\w+),[\s\\]*\((.*?)\)\)(?= \\|\n)", OURS)
    functions += [("cuDeviceGetCount", "1"), ("cuDeviceGet", "1,2"), ("cuDeviceGetUuid_v2", "1,2")]
    functions += [("cuDriverGetVersion", "1")]
    assert len(functions) == 32

    for name, parameters in functions:
        theirs = re.search(rf"\b{name} *\(([^()]*)\)", toolkit.headers)
        assert bool(theirs) != is_too_new(name, toolkit), name
        assert not theirs or theirs[1].count(",") == parameters.count(","), name


def test_the_shim_finds_its_functions_in_the_real_libcupti(toolkit):
    """Over the double's driver for CUDA 12, version 12 cannot start, and 13 is not even asked."""
    variables = {"SMOLDER_CUPTI": str(toolkit.cupti), "DOUBLE_OLD_DRIVER": "1"}
    readout = run_with_readout(BUILD, [DOUBLE / "cases-13", "start"], **variables)
    assert readout.state == ("failed" if toolkit.cupti.suffix == ".12" else "no_library")
    assert readout.stdout == readout.stderr == ""

    check = "import ctypes, sys; [ctypes.CDLL(sys.argv[1])[name] for name in sys.argv[2:]]"
    names = re.findall(r"X\(\w+, (cupti\w+)", OURS)
    assert len(names) == 14
    names = [name for name in names if not is_too_new(name, toolkit)]
    run(sys.executable, "-c", check, toolkit.cupti, *names, check=True)


# With no driver, version 13 crashes.
@pytest.mark.parametrize("toolkit", ["12"], indirect=True)
def test_a_tool_that_is_linked_to_the_real_libcupti_reaches_it_through_the_shim(toolkit, tmp_path):
    """With no driver the subscription fails. Its error is then the last one, as a refusal's is."""
    source = """
        #include <cupti.h>
        #include <dlfcn.h>
        #include <stdio.h>
        static void hear(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}
        int main() {
            CUpti_SubscriberHandle handle;
            Dl_info found;
            int result = cuptiSubscribe(&handle, hear, nullptr);
            int last = cuptiGetLastError();
            dladdr((void *)cuptiSubscribe, &found);
            printf("%d %d %d %s", result, last, cuptiGetLastError(), found.dli_fname);
        }
    """
    tool, shim = tmp_path / "tool", BUILD / "lib/libsmolder-gpu.so"
    linking = toolkit.cupti, f"-Wl,-rpath,{toolkit.cupti.parent}"
    flags = *toolkit.flags, "-fPIC", "-o", tool, "-x", "c++", "-", "-x", "none", *linking
    run("g++", *flags, input=source, check=True)

    result, *alone, _ = run(tool, check=True).stdout.split()
    shimmed = run(tool, env={**os.environ, "LD_PRELOAD": str(shim)}, check=True).stdout.split()
    assert result != "0" and alone == [result, "0"]
    assert shimmed == [result, result, "0", str(shim)]


def test_ranges_come_through_the_real_nvtx(toolkit, tmp_path):
    source, driver = ROOT / "tests/gpu/workloads/nvtx.cc", DOUBLE / "libcuda.so.1"
    run("g++", *toolkit.flags, "-o", tmp_path / "nvtx", source, driver, check=True)

    readout = run_with_readout(BUILD, [tmp_path / "nvtx"], LD_LIBRARY_PATH=str(DOUBLE))
    times = {}
    for stack, time in readout.times.items():
        times[stack[-2]] = times.get(stack[-2], 0) + time
    assert times == {
        "[nvtx: text]": 1 + 5,
        "[nvtx: wide é世]": 2,
        "[nvtx: attributes]": 3,
        "[nvtx: NCCL: registered]": 4,
        "double_enter": 6,
    }


def test_the_shim_loads_under_glibc_2_28(tmp_path):
    root = (
        conda_environment("glibc2.28", "sysroot_linux-64=2.28") / "x86_64-conda-linux-gnu/sysroot"
    )
    loader = [root / "lib64/ld-linux-x86-64.so.2", "--library-path", root / "lib64"]
    source = """
        #include <dlfcn.h>
        #include <gnu/libc-version.h>
        #include <stdio.h>
        int main(int count, char **arguments) {
            int (*inject)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), "InitializeInjection");
            printf("%s %d", gnu_get_libc_version(), inject());
        }
    """
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    built = run("gcc", *old, "-o", tmp_path / "old", "-x", "c", "-", "-ldl", input=source)
    assert built.returncode == 0, built.stderr
    assert run(*loader, tmp_path / "old", BUILD / "lib/libsmolder-gpu.so").stdout == "2.28 1"

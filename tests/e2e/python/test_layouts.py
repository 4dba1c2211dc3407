"""Every offset that we hard-code or look up, against the interpreter's own headers."""
import subprocess

from support.programs import run
from support.workloads import ROOT

PROGRAM = r"""
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_runtime.h>
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <structmember.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_object.h>
#endif
#include "lib/runtime/python/asyncio/offsets.c"
#include "lib/runtime/python/versions.c"

#define CHECK(ours, theirs) \
    printf("%s %s\n", (size_t)(ours) == (size_t)(theirs) ? "same" : "DIFFERENT", #ours);

int main(void)
{
    static char runtime[4096];
    struct python_layout layout;
    bool is_free_threaded;
    PyASCIIObject kind = {.state.kind = 1}, compact = {.state.compact = 1};
    PyASCIIObject ascii = {.state.ascii = 1};

    size_t size = fread(runtime, 1, sizeof(runtime), stdin);
    if (!python_layout_for(PY_VERSION_HEX, cursor_over(runtime, size), &layout, &is_free_threaded))
        return 1;

    struct asyncio_offsets tasks;
    if (asyncio_offsets_for(&layout, cursor_over(runtime, size), &tasks) != PY_MINOR_VERSION >= 11)
        return 1;

    CHECK(1U << layout.string_kind_bit, *(uint32_t *)&kind.state)
    CHECK(8U << layout.string_kind_bit, *(uint32_t *)&compact.state)
    CHECK(16U << layout.string_kind_bit, *(uint32_t *)&ascii.state)
    CHECK(layout.string_ascii_data, sizeof(PyASCIIObject))
    CHECK(layout.string_wide_data, sizeof(PyCompactUnicodeObject))
    CHECKS
}
"""


def members(minor, is_free_threaded):
    """Each member of struct python_layout, and the member of CPython's that it locates."""
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    yield "runtime_interpreters", "_PyRuntimeState, interpreters.head"
    yield "interpreter_next", "PyInterpreterState, next"
    yield "interpreter_threads", "PyInterpreterState, " + (
        "threads.head" if minor >= 11 else "tstate_head"
    )
    yield "thread_next", "PyThreadState, next"
    yield "thread_id", "PyThreadState, thread_id"
    yield "thread_frame", "PyThreadState, " + (
        "frame" if minor < 11 else "cframe" if minor < 13 else "current_frame"
    )
    yield "frame_code", f"{frame}, " + ("f_executable" if minor >= 13 else "f_code")
    yield "frame_previous", f"{frame}, " + ("previous" if minor >= 11 else "f_back")
    yield "frame_position", f"{frame}, " + (
        "f_lasti" if minor < 11 else "prev_instr" if minor < 13 else "instr_ptr"
    )
    yield "code_name", "PyCodeObject, " + ("co_qualname" if minor >= 11 else "co_name")
    yield "code_file", "PyCodeObject, co_filename"
    yield "code_line_table", "PyCodeObject, " + ("co_linetable" if minor >= 10 else "co_lnotab")
    yield "code_first_line", "PyCodeObject, co_firstlineno"
    yield "object_type", "PyObject, ob_type"
    yield "object_length", "PyVarObject, ob_size"
    yield "object_length", "PyASCIIObject, length"
    yield "bytes_data", "PyBytesObject, ob_sval"
    yield "string_state", "PyASCIIObject, state"
    yield "gil_holder", (
        "PyInterpreterState, _gil.last_holder"
        if minor >= 12
        else "_PyRuntimeState, ceval.gil.last_holder"
    )
    if minor in (10, 11, 12):
        yield "thread_cframe", "PyThreadState, cframe"
    if minor < 10:
        yield "frame_entry", f"{frame}, f_executing"
    if minor == 10:
        yield "frame_entry - 3", f"{frame}, f_stackdepth"
    if minor >= 11:
        yield "frame_owner", f"{frame}, owner"
        yield "frame_entry", f"{frame}, " + ("is_entry" if minor == 11 else "owner")
        yield "code_bytecode", "PyCodeObject, co_code_adaptive"
    if minor in (11, 12):
        yield "cframe_frame", "_PyCFrame, current_frame"
        yield "cframe_previous", "_PyCFrame, previous"
    if minor >= 14 and is_free_threaded:
        yield "frame_copy_index", f"{frame}, tlbc_index"
        yield "code_copies", "PyCodeObject, co_tlbc"


def task_checks(minor):
    """Pairs for what reading asyncio's tasks needs. test_tasks.py covers what no header has."""
    after_header = {
        "PyTypeObject": {
            "TYPE_NAME": "tp_name",
            "TYPE_SIZE": "tp_basicsize",
            "TYPE_ITEM_SIZE": "tp_itemsize",
            "TYPE_FLAGS": "tp_flags",
            "TYPE_MEMBERS": "tp_members",
            "TYPE_BASE": "tp_base",
        },
        "PyModuleObject": {"MODULE_DICT": "md_dict"},
        "PyDictObject": {"DICT_KEYS": "ma_keys", "DICT_VALUES": "ma_values"},
        "PySetObject": {"SET_USED": "used", "SET_MASK": "mask", "SET_TABLE": "table"},
        "PyWeakReference": {"WEAK_REFERENCE_OBJECT": "wr_object"},
    }
    if minor >= 14:
        after_header["PyModuleObject"]["tasks.module_state"] = "md_state"
    for struct, names in after_header.items():
        for ours, theirs in names.items():
            yield f"tasks.header_size + {ours}", f"offsetof({struct}, {theirs})"

    modules = "modules" if minor == 11 else "imports.modules"
    top = "stackpointer" if minor >= 14 else "stacktop"
    yield "KEYS_INDEX_BYTES_LOG", "offsetof(PyDictKeysObject, dk_log2_index_bytes)"
    yield "KEYS_KIND", "offsetof(PyDictKeysObject, dk_kind)"
    yield "KEYS_ENTRY_COUNT", "offsetof(PyDictKeysObject, dk_nentries)"
    yield "KEYS_INDICES", "offsetof(PyDictKeysObject, dk_indices)"
    yield "KEYS_KIND_GENERAL", "DICT_KEYS_GENERAL"
    yield "MEMBER_OFFSET", "offsetof(PyMemberDef, offset)"
    yield "MEMBER_SIZE", "sizeof(PyMemberDef)"
    yield "TYPE_HAS_MANAGED_DICT", "Py_TPFLAGS_MANAGED_DICT"
    yield "tasks.interpreter_modules", f"offsetof(PyInterpreterState, {modules})"
    yield "tasks.type_shared_keys", "offsetof(PyHeapTypeObject, ht_cached_keys)"
    yield "tasks.values_first", "offsetof(PyDictValues, values)"
    yield "tasks.frame_locals", "offsetof(_PyInterpreterFrame, localsplus)"
    yield "tasks.frame_stack_top", f"offsetof(_PyInterpreterFrame, {top})"
    yield "tasks.state_yielded", "FRAME_SUSPENDED"
    yield "tasks.state_awaiting", "FRAME_SUSPENDED" + ("_YIELD_FROM" if minor >= 13 else "")
    for struct, prefix in ("Gen", "gi"), ("Coro", "cr"), ("AsyncGen", "ag"):
        yield "tasks.generator_state", f"offsetof(Py{struct}Object, {prefix}_frame_state)"
        yield "tasks.generator_frame", f"offsetof(Py{struct}Object, {prefix}_iframe)"
    if minor < 13:
        yield "tasks.thread_loop", "offsetof(PyThreadState, dict)"
    if minor == 13:
        yield "tasks.thread_loop", "offsetof(_PyThreadStateImpl, asyncio_running_loop)"
    if minor >= 13:
        yield "TYPE_HAS_INLINE_VALUES", "Py_TPFLAGS_INLINE_VALUES"
        yield "tasks.instance_dict", "-MANAGED_DICT_OFFSET"


def test_every_offset_matches_the_headers(python, scratch):
    include, flags = run(
        python.path,
        "-c",
        "import sys, sysconfig; print(sysconfig.get_path('include'), '-' + sys.abiflags)",
    ).stdout.split()
    checks = [
        f"CHECK(layout.{ours}, offsetof({theirs}))"
        for ours, theirs in members(python.minor, "t" in flags)
    ]
    checks.append(f"CHECK(is_free_threaded, {int('t' in flags)})")
    if python.minor in (10, 11, 12) or python.minor >= 15:
        idle = (
            "_PyThreadStateImpl, base_frame" if python.minor >= 15 else "PyThreadState, root_cframe"
        )
        checks.append(f"CHECK(offsetof({idle}) < PYTHON_IDLE_ANCHOR_LIMIT, true)")
    if python.minor >= 11:
        checks.append("CHECK(PYTHON_GENERATOR_OWNER, FRAME_OWNED_BY_GENERATOR)")
        checks += [f"CHECK({ours}, {theirs})" for ours, theirs in task_checks(python.minor)]
    if python.minor >= 12:
        owner = "INTERPRETER" if python.minor >= 14 else "CSTACK"
        checks.append(f"CHECK(PYTHON_FIRST_ENTRY_OWNER, FRAME_OWNED_BY_{owner})")
    if python.minor >= 14 and "t" in flags:
        checks.append("CHECK(sizeof(uint64_t), offsetof(_PyCodeArray, entries))")

    (scratch / "check.c").write_text(PROGRAM.replace("CHECKS", "\n".join(checks)))
    subprocess.run(
        ["gcc", "-I", include, "-I", ROOT, "-o", "check", "check.c"], cwd=scratch, check=True
    )
    dump = (
        "import ctypes, sys; runtime = ctypes.c_char.in_dll(ctypes.pythonapi, '_PyRuntime');"
        "sys.stdout.buffer.write(ctypes.string_at(ctypes.addressof(runtime), 1024))"
    )
    results = run(
        "sh", "-c", '"$1" -c "$2" | ./check', "sh", python.path, dump, cwd=scratch, check=True
    ).stdout.splitlines()
    assert len(results) == len(checks) + 5
    assert [line for line in results if not line.startswith("same")] == []

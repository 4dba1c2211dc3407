"""
smolder's offsets and constants, against what each Ruby says of its own. Only make test-ruby-php
runs this. 3.1 and 3.2 install their internal headers, for MJIT, and 3.3 and 3.4 describe the main
structs to RJIT. 4.0 has only its public headers.
"""

import json
import re
from pathlib import Path

from support.interpreters import evaluate_in_c
from support.programs import run

OUR_PRELUDE = """
#include "lib/runtime/ruby/versions.h"
#define OURS ruby_layout_for({}, {})
#define AT(type, member) offsetof(struct ruby_##type, member)
"""

PUBLIC = {
    "AT(object, flags)": "offsetof(struct RBasic, flags)",
    "AT(object, klass)": "offsetof(struct RBasic, klass)",
    "AT(object, words[1])": "offsetof(struct RString, as.heap.ptr)",
    "AT(object, words[OURS->version > 31])": "offsetof(struct RString, as.embed.ary)",
    "AT(object, words[2])": "offsetof(struct RArray, as.heap.ptr)",
    "AT(object, words)": "offsetof(struct RArray, as.ary)",
    "OURS->singleton_flag": "RUBY_FL_SINGLETON",
    "RUBY_TYPE_MASK": "RUBY_T_MASK",
    "RUBY_TYPE_CLASS": "RUBY_T_CLASS",
    "RUBY_TYPE_MODULE": "RUBY_T_MODULE",
    "RUBY_TYPE_STRING": "RUBY_T_STRING",
    "RUBY_TYPE_ARRAY": "RUBY_T_ARRAY",
    "RUBY_TYPE_INCLUDED": "RUBY_T_ICLASS",
    "RUBY_STRING_IS_APART": "RSTRING_NOEMBED",
    "RUBY_ARRAY_IS_EMBEDDED": "RARRAY_EMBED_FLAG",
}

# These are valid both in C and, with RJIT_PRELUDE, in Ruby.
BODY = "offset(rb_iseq_constant_body, location) + offset(rb_iseq_location_struct, {})"
MAIN = {
    "AT(context, stack)": "offset(rb_execution_context_struct, vm_stack)",
    "AT(context, stack_size)": "offset(rb_execution_context_struct, vm_stack_size)",
    "AT(context, frame)": "offset(rb_execution_context_struct, cfp)",
    "AT(context, thread)": "offset(rb_execution_context_struct, thread_ptr)",
    "RUBY_THREAD_RACTOR": "offset(rb_thread_struct, ractor)",
    "OURS->frame_size": "offset(rb_control_frame_struct, jit_return) + 8",
    "AT(frame, pc)": "offset(rb_control_frame_struct, pc)",
    "AT(frame, code)": "offset(rb_control_frame_struct, iseq)",
    "AT(frame, environment)": "offset(rb_control_frame_struct, ep)",
    "AT(object, words[0])": "offset(rb_iseq_struct, body)",
    "AT(object, words)": "offset(rb_callable_method_entry_struct, def)",
    "AT(object, klass)": "offset(rb_callable_method_entry_struct, defined_class)",
    "AT(definition, function)": "offset(rb_method_definition_struct, body)",
    "AT(definition, id)": "offset(rb_method_definition_struct, original_id)",
    "AT(definition, serial)": "offset(rb_method_definition_struct, method_serial)",
    "AT(body, size)": "offset(rb_iseq_constant_body, iseq_size)",
    "AT(body, instructions)": "offset(rb_iseq_constant_body, iseq_encoded)",
    "AT(body, path)": BODY.format("pathobj"),
    "AT(body, base_label)": BODY.format("base_label"),
    "AT(body, label)": BODY.format("label"),
    "AT(body, first_line)": BODY.format("first_lineno"),
    "OURS->body_lines": "offset(rb_iseq_constant_body, insns_info)",
    "RUBY_FRAME_C_FUNCTION": "VM_FRAME_MAGIC_CFUNC",
    "RUBY_FRAME_IS_LOCAL": "VM_ENV_FLAG_LOCAL",
    "RUBY_FRAME_IS_BLOCK_METHOD": "VM_FRAME_FLAG_BMETHOD",
}

RJIT_PRELUDE = """
require "ruby_vm/rjit/c_pointer"
require "ruby_vm/rjit/c_type"
C = RubyVM::RJIT::C
def Object.const_missing(name) = C.const_get(name)
def offset(type, member)
  C.send(C.respond_to?(type) ? type : type.to_s.sub(/struct$/, "t")).offsetof(member)
end
"""

INTERNAL = {
    "AT(lines, entries)": "offset(iseq_insn_info, body)",
    "AT(lines, count)": "offset(iseq_insn_info, size)",
    "AT(lines, index)": "offset(iseq_insn_info, succ_index_table)",
    "sizeof(struct ruby_line_entry)": "sizeof(struct iseq_insn_info_entry)",
    "AT(environment, method) - AT(environment, flags)": "8 * VM_ENV_DATA_INDEX_ME_CREF",
    "AT(environment, outer) - AT(environment, flags)": "8 * VM_ENV_DATA_INDEX_SPECVAL",
    "OURS->last_operator_id": "tLAST_OP_ID",
    "RUBY_ID_SERIAL_SHIFT": "RUBY_ID_SCOPE_SHIFT",
    "RUBY_INTERNAL_SPECIAL_VARIABLES": "imemo_svar << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "RUBY_INTERNAL_METHOD": "imemo_ment << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "RUBY_INTERNAL_CODE": "imemo_iseq << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "RUBY_FRAME_KIND_MASK": "VM_FRAME_MAGIC_MASK",
    "RUBY_FRAME_C_BLOCK": "VM_FRAME_MAGIC_IFUNC",
    "RUBY_FRAME_EVALUATED": "VM_FRAME_MAGIC_EVAL",
    "RUBY_FRAME_DUMMY": "VM_FRAME_MAGIC_DUMMY",
    "RUBY_FRAME_ENDS_RUN": "VM_FRAME_FLAG_FINISH",
}

CLASSES = {
    "3.1": {
        "OURS->thread_link": "offset(rb_thread_struct, native_thread_data.node.gvl)",
        "RUBY_THREAD_NATIVE": "offset(rb_thread_struct, ec)",
        "RUBY_STRING_LENGTH_SHIFT": "RSTRING_EMBED_LEN_SHIFT",
        "RUBY_CLASS_EXTENSION": "offset(RClass, ptr)",
        "RUBY_EXTENSION_VARIABLES": "offset(rb_classext_struct, iv_tbl)",
        "RUBY_TABLE_BOUNDS + AT(table, first)": "offset(st_table, entries_start)",
        "RUBY_TABLE_BOUNDS + AT(table, end)": "offset(st_table, entries_bound)",
        "RUBY_TABLE_BOUNDS + AT(table, entries)": "offset(st_table, entries)",
    },
    "3.2": {
        "RUBY_CLASS_VALUES": "sizeof(struct RClass) + offset(rb_classext_struct, iv_ptr)",
        "OURS->thread_link": "offset(rb_thread_struct, sched.node.readyq)",
        "RUBY_THREAD_NATIVE": "offset(rb_thread_struct, nt)",
        "RUBY_THREAD_MACHINE": "offset(rb_thread_struct, vm)",
        "RUBY_MACHINE_SHAPES": "offset(rb_vm_struct, shape_list)",
        "RUBY_SHAPE_ID_SHIFT": "SHAPE_FLAG_SHIFT",
        "RUBY_SHAPE_OF_VARIABLE": "SHAPE_IVAR",
        "sizeof(struct ruby_shape)": "sizeof(struct rb_shape)",
        "AT(shape, id)": "offset(rb_shape, edge_name)",
        "AT(shape, next_index)": "offset(rb_shape, next_iv_index)",
        "AT(shape, type)": "offset(rb_shape, type)",
        "AT(shape, parent)": "offset(rb_shape, parent_id)",
    },
}


def header_directories(ruby):
    script = 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")'
    return run(ruby.path, "-e", script, check=True).stdout.split()


def assert_agree(ruby, scratch, table, theirs):
    ours = evaluate_in_c(scratch, OUR_PRELUDE.format(*ruby.version.split(".")), table)
    assert dict(zip(table, ours, strict=True)) == dict(zip(table, theirs, strict=True))


def test_the_layout_is_rubys_own(ruby, scratch):
    directories = header_directories(ruby)
    flags = [f"-I{directory}" for directory in directories]
    minor = ruby.version[:3]
    assert_agree(
        ruby, scratch, PUBLIC, evaluate_in_c(scratch, "#include <ruby.h>", PUBLIC.values(), *flags)
    )

    if minor in CLASSES:
        header = next(Path(directories[1]).glob("rb_mjit_min_header*"))
        prelude = f'#include "{header}"\n#define offset(t, m) __builtin_offsetof(struct t, m)'
        table = MAIN | INTERNAL | CLASSES[minor]
        assert_agree(ruby, scratch, table, evaluate_in_c(scratch, prelude, table.values()))
    elif minor < "4.0":
        values = ", ".join(MAIN.values()).replace("offset(", "offset(:")
        script = RJIT_PRELUDE + "p [" + re.sub(r"(\(:\w+, )", r"\1:", values) + "]"
        theirs = run(ruby.path, "--rjit-disable", "-e", script, check=True).stdout
        assert_agree(ruby, scratch, MAIN, json.loads(theirs))

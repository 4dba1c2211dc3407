"""smolder's offsets and constants, against PHP's headers. Only make test-ruby-php runs this."""

from pathlib import Path

from support.interpreters import evaluate_in_c
from support.programs import run

PRELUDE = """
#include <main/php.h>
#include <Zend/zend_generators.h>
#include "lib/runtime/php/versions.h"
#define OURS php_version_for(ZEND_MODULE_API_NO)->layout
#define FRAME(ours, theirs) offsetof(struct php_frame, ours) - offsetof(zend_execute_data, theirs)
#define FUNCTION(ours, theirs) offsetof(union php_function, ours) - offsetof(zend_op_array, theirs)
#define STRING(ours, theirs) offsetof(struct php_string, ours) - offsetof(zend_string, theirs)
"""

DIFFERENCES = """
OURS.globals_frame - offsetof(zend_executor_globals, current_execute_data)
OURS.globals_thrower - offsetof(zend_executor_globals, opline_before_exception)
OURS.globals_thrower + 8 - offsetof(zend_executor_globals, exception_op)
OURS.function_instruction_count - offsetof(zend_op_array, last)
OURS.function_instructions - offsetof(zend_op_array, opcodes)
OURS.function_file - offsetof(zend_op_array, filename)
OURS.function_file + 8 - offsetof(zend_op_array, line_start)
OURS.function_file + 12 - offsetof(zend_op_array, line_end)
OURS.function_file + 16 > sizeof(union php_function)
OURS.function_handler - offsetof(zend_internal_function, handler)
OURS.generator_placeholder - offsetof(zend_generator, execute_fake)
OURS.generator_flags - offsetof(zend_generator, flags)
FRAME(instruction, opline)
FRAME(generator, return_value)
FRAME(function, func)
FRAME(self, This.value.obj)
FRAME(flags, This.u1.type_info)
FRAME(previous, prev_execute_data)
FUNCTION(type, type)
FUNCTION(flags, fn_flags)
FUNCTION(name, function_name)
FUNCTION(scope, scope)
STRING(type, gc.u.type_info)
STRING(hash, h)
STRING(size, len)
sizeof(struct php_string) - offsetof(zend_string, val)
PHP_BUILT_IN_FUNCTION - ZEND_INTERNAL_FUNCTION
PHP_USER_FUNCTION - ZEND_USER_FUNCTION
PHP_EVALUATED_CODE - ZEND_EVAL_CODE
PHP_FUNCTION_IS_TRAMPOLINE - ZEND_ACC_CALL_VIA_TRAMPOLINE
PHP_FRAME_ENDS_RUN - ZEND_CALL_TOP
PHP_FRAME_IS_GENERATOR - ZEND_CALL_GENERATOR
PHP_TYPE_MASK - GC_TYPE_MASK
PHP_TYPE_STRING - IS_STRING
PHP_CLASS_NAME - offsetof(zend_class_entry, name)
PHP_GENERATOR_FRAME - offsetof(zend_generator, execute_data)
PHP_GENERATOR_DELEGATE - offsetof(zend_generator, node.parent)
PHP_GENERATOR_IS_RUNNING - ZEND_GENERATOR_CURRENTLY_RUNNING
PHP_INSTRUCTION_SIZE - sizeof(zend_op)
PHP_INSTRUCTION_LINE - offsetof(zend_op, lineno)
PHP_EXCEPTION_INSTRUCTIONS_SIZE - sizeof(executor_globals.exception_op)
""".strip().splitlines()


def test_the_layout_is_that_of_the_headers(php, scratch):
    includes = run(Path(php.path).with_name("php-config"), "--includes", check=True).stdout.split()
    values = evaluate_in_c(scratch, PRELUDE, DIFFERENCES, *includes)

    assert dict(zip(DIFFERENCES, values, strict=True)) == dict.fromkeys(DIFFERENCES, 0)

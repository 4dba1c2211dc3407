/* The least that is recognised as Ruby, and as PHP. It is never run. */
#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) ret; .cfi_endproc; .size name, . - name
#define DATA(name) .globl name; .type name, @object; name:

    .text
FUNCTION(_start)
END(_start)

FUNCTION(rb_errinfo)
    mov %fs:-16, %rax
END(rb_errinfo)

FUNCTION(rb_id2str)
    jmp lookup
END(rb_id2str)

FUNCTION(lookup)
    cmp %edi, executor_globals(%rip)
    mov executor_globals + 16(%rip), %rdi
END(lookup)

FUNCTION(rb_iseq_eval)
    jmp entry
END(rb_iseq_eval)

FUNCTION(entry)
    call execute_ex
END(entry)

FUNCTION(execute_ex)
    push %rbx
    .cfi_def_cfa_offset 16
    jne cold
    .fill 8200, 1, 0x90
END(execute_ex)

FUNCTION(cold)
    .cfi_def_cfa_offset 16
END(cold)

FUNCTION(get_zend_version)
END(get_zend_version)

    .section .rodata
DATA(ruby_version) .asciz "3.4.1"
DATA(ruby_engine) .asciz "ruby"
    .asciz "<main>", "API20220829,NTS", "X-Powered-By: PHP/8.2.1"
DATA(executor_globals) .quad 0, 0, 0

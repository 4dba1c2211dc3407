"""A tenant whose program has millions of unwind rules."""
import pytest

from support.programs import run


def write_enormous_program(path):
    """20,000 functions, each with a frame size of its own and 100 rows. main calls them all."""
    pairs = "push %rax\n.cfi_adjust_cfa_offset 8\npop %rax\n.cfi_adjust_cfa_offset -8\n"
    with open(path, "w") as source:
        for number in range(20000):
            size = 8 * (number + 1)
            source.write(
                f".type f{number}, @function\nf{number}:\n.cfi_startproc\n"
                f"sub ${size}, %rsp\n.cfi_adjust_cfa_offset {size}\n"
                f".rept 49\n{pairs}.endr\nadd ${size}, %rsp\n"
                f".cfi_adjust_cfa_offset -{size}\nret\n.cfi_endproc\n"
                f".size f{number}, . - f{number}\n"
            )
        source.write(
            ".globl main\n.type main, @function\nmain:\n.cfi_startproc\npush %rbx\n"
            ".cfi_adjust_cfa_offset 8\n.cfi_offset rbx, -16\nmov $6000, %ebx\n1:\n"
        )
        source.writelines(f"call f{number}\n" for number in range(20000))
        source.write(
            "dec %ebx\njnz 1b\nxor %eax, %eax\npop %rbx\n.cfi_adjust_cfa_offset -8\nret\n"
            '.cfi_endproc\n.size main, . - main\n.section .note.GNU-stack, ""\n'
        )


@pytest.mark.statistical
def test_millions_of_rows_cost_nothing_else(record, chain, scratch):
    write_enormous_program(scratch / "enormous.s")
    run("gcc", "-o", scratch / "enormous", scratch / "enormous.s", check=True)

    recording = record("sh", "-c", f"{scratch}/enormous & {chain} 0.5; wait; {chain} 0.5")
    recording.folded.of("enormous").assert_chain()
    recording.folded.of("chain").assert_chain("a", "b", "spin")
    assert "nothing lost" in recording.stderr

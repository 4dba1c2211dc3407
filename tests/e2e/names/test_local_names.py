"""C++ functions that have no mangled name, and are named from the DWARF entries around them."""
import pytest

from support.programs import run

LOCAL = "shop::(anonymous namespace)::"
NAMES = {
    f"{LOCAL}Cart::add(char const*, unsigned long)",
    f"{LOCAL}Cart::add(point&, shop::Size) const",
    f"{LOCAL}Shelf<int>::Row::add(int&&, int (*)(double, void*))",
    f"shop::add(unsigned long, {LOCAL}Cart* const*)",
}
LAMBDAS = {f"checkout(int)::{{lambda#{number}}}::operator()() const" for number in (1, 2)}


def test_the_expected_names_are_those_of_the_symbols(workload):
    symbols = run("nm", "--demangle", workload("local_names.cc", "-O0", "-DLOCAL="), check=True)
    assert {line[19:] for line in symbols.stdout.splitlines()} >= NAMES


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gdwarf-4", "-fdebug-types-section"]], ids=str)
def test_inlined_local_functions_have_their_scopes_and_parameters(record, workload, flags):
    profile = record(workload("local_names.cc", "-g", "-Wno-attributes", *flags)).pprof
    callers = {
        caller.name
        for sample in profile.samples
        for frame, caller in zip(sample.frames, sample.frames[1:])
        if frame.name == "burn(double)"
    }
    assert callers == NAMES | LAMBDAS

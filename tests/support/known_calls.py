"""
Judges a profile of a workload whose source lists, after "=>" on each line, what that line calls.
"""

import re
from collections import Counter
from functools import cache
from pathlib import Path


@cache
def source_lines(path):
    return ["", *Path(path).read_text().splitlines()]


def managed(sample, module):
    """The runtime's own frames, outermost first."""
    return [frame for frame in reversed(sample.frames) if frame.mapping == module]


def names(sample, module):
    return tuple(frame.name for frame in managed(sample, module))


def has_marker(sample):
    return any(
        re.match(r"\[(truncated|lost|unknown|inferred|no |anon)", f.name) for f in sample.frames
    )


def line_of(frame):
    return source_lines(frame.file)[frame.line] if Path(frame.file).is_file() else ""


def may_call(frame, callee, built_ins):
    """`built_ins` gives the callees of the functions that are not in the workload."""
    if frame.name in built_ins:
        return callee in built_ins[frame.name]

    # Ruby's operators are methods, which it calls only when it cannot do without.
    code, _, listed = line_of(frame).partition(" => ")
    operator = re.fullmatch(r"(?:Integer|Float)#(\W+)", callee)
    return f" {operator[1]}" in code if operator else callee in listed.split(", ")


def is_setting_up(stack, root):
    """Whether the script is still defining things, at a line that lists no callees."""
    return stack[0].name == root and stack[0].line and " => " not in line_of(stack[0])


def is_in_own_function(frame):
    """Whether its line is before the end of its function, going by indentation."""
    if not frame.line or not frame.start_line or not Path(frame.file).is_file():
        return True

    first, *body = source_lines(frame.file)[frame.start_line : frame.line] or [""]
    ending = re.match(" *", first)[0] + "(end|})"
    is_whole_file = frame.name in ("{main}", "{include}", "<main>")
    return frame.line >= frame.start_line and (
        is_whole_file or not any(re.match(ending, line) for line in body)
    )


def is_possible(stack, root, built_ins):
    return (
        stack[0].name == root
        and all(may_call(outer, inner.name, built_ins) for outer, inner in zip(stack, stack[1:]))
        and is_in_own_function(stack[-1])
    )


class Verdict:
    """Covers the samples that are under the native function `entry`, or that might be."""

    def __init__(self, profile, module, entry, root, built_ins):
        self.exact, self.flawed, self.impossible = Counter(), Counter(), Counter()
        self.leaf_lines = Counter()

        for sample in profile.samples:
            stack, count = managed(sample, module), sample.values[0]
            path = ";".join(f"{frame.name}:{frame.line}" for frame in reversed(sample.frames))
            if has_marker(sample):
                self.flawed[path] += count
            elif not any(frame.name == entry for frame in sample.frames):
                continue
            elif not stack:
                self.flawed[path] += count
            elif is_setting_up(stack, root):
                continue
            elif is_possible(stack, root, built_ins):
                self.exact[names(sample, module)] += count
                self.leaf_lines[stack[-1]._replace(address=0)] += count
            else:
                self.impossible[path] += count

    def assert_exact(self, label):
        total = self.exact.total() + self.flawed.total() + self.impossible.total()
        print(
            f"figure: {label}: {self.exact.total() / total:.2%} of {total} samples are exact, "
            f"and {self.impossible.total()} impossible"
        )
        assert not self.impossible, self.impossible
        assert self.exact.total() >= 0.99 * total, self.flawed.most_common(5)

    def lines_of(self, name):
        """The samples in a function itself, by the text of the line. No line has no text."""
        texts = Counter()
        for frame, count in self.leaf_lines.items():
            if frame.name == name:
                texts[source_lines(frame.file)[frame.line].strip()] += count
        return texts


def assert_whole_and_named(profile, module, label, least=0.98):
    """A stack that still has an interpreter's loop lacks its frames. Every frame needs a name."""
    flawed = [
        sample
        for sample in profile.samples
        if has_marker(sample) or any(f.name in ("rb_vm_exec", "execute_ex") for f in sample.frames)
    ]
    total = sum(sample.values[0] for sample in profile.samples)
    whole = total - sum(sample.values[0] for sample in flawed)
    unnamed = [s for s in profile.samples if any("[unknown" in name for name in names(s, module))]

    print(f"figure: {label}: {whole / total:.2%} of {total} samples are whole and named")
    assert whole >= least * total, Counter(sample.frames[-1].name for sample in flawed)
    assert not unnamed

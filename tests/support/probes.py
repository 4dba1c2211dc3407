"""Reads what probes have left in a trace."""
import json
import os
import re
import shutil

from support.programs import run
from support.timelines import having, read_trace


def options_for(*definitions):
    return [word for definition in definitions for word in ("--probe", definition)]


def with_own_libc(directory):
    """An environment in which programs load a copy of libc, so that no other gets a breakpoint."""
    shutil.copy(re.search(r"(/\S+/libc\.so\.6)", run("ldd", "/bin/sh").stdout)[1], directory)
    return {**os.environ, "LD_LIBRARY_PATH": str(directory)}


class Trace:
    def __init__(self, smolder, path):
        self.smolder, self.path = smolder, path
        _, self.events = read_trace(smolder, path)

    def read(self, command, *options):
        return run(self.smolder, "trace", command, *options, self.path, check=True).stdout

    def of_kind(self, kind, name=None):
        return having(self.events, kind, name=name) if name else having(self.events, kind)

    def arguments(self, name):
        """Those of each hit of a probe that is no span."""
        return [event["args"] for event in self.of_kind("probe", name)]

    def spans(self, *options):
        return [json.loads(line) for line in self.read("spans", "--json", *options).splitlines()]

    def calls(self, name):
        """The arguments of each span of a name that ended, in the order of their beginnings."""
        spans = sorted(self.spans(), key=lambda span: span["start_ns"])
        return [tuple(span["args"].values()) for span in spans if span["name"] == name]

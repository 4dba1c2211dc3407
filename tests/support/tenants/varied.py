"""Tenants whose samples hardly ever repeat: deep random stacks, or short-lived tasks."""
from support.workloads import compile_workload


def start_varied(start, directory, mode="stacks", seconds=600):
    """Its service is the mode's name. The other modes are "threads" and "processes"."""
    program = compile_workload("varied.c", directory / mode)
    return start(program, mode, seconds)

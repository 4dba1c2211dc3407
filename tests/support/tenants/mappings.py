"""A tenant with many processes that each have 8,000 executable mappings of their own."""
from support.workloads import compile_workload


def start_mapper(start, directory, children=150, seconds=600):
    """Its service is "mapper". It keeps one core busy, and a child costs the kernel about 2 MB."""
    return start(compile_workload("mapper.c", directory / "mapper"), children, seconds)

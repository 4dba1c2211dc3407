"""Which runtimes' steppers a collector has had the kernel load."""
import json
import re

from support.footprint import maps_of, programs_of
from support.programs import children_of, run

BPFTOOL = "/usr/sbin/bpftool"
PROGRAM_ARRAY = 3


def twins_of(collector):
    """The collector has no descriptor of a twin. Only its map holds it."""
    arrays = [n for n, fields in maps_of(collector).items() if fields["map_type"] == PROGRAM_ARRAY]
    return [
        int.from_bytes(bytes(int(byte, 16) for byte in entry["value"]), "little")
        for number in arrays
        for entry in json.loads(run(BPFTOOL, "-j", "map", "dump", "id", number, check=True).stdout)
    ]


def steppers_of(smolder_pid):
    (collector,) = filter(programs_of, children_of(smolder_pid))
    code = "".join(
        run(BPFTOOL, "prog", "dump", "xlated", "id", number, check=True).stdout
        for number in [*programs_of(collector), *twins_of(collector)]
    )
    assert "take_user_stack" in code
    return set(re.findall(r"\btake_(hotspot|v8)_step\b", code))

"""Runs in the guest, as an operator would. Each step sends what it found to the second serial port,
and test_service.py judges that."""
import json
import os
import re
import signal
import subprocess
import time
import traceback
import urllib.request
from pathlib import Path

from support.folded import Folded
from support.programs import is_running, run, wait_until
from support.pyroscope import Receiver

CONFIGURATION = Path("/etc/smolder/smolderd.json")
AS_TENANT = "setpriv --reuid 1234 --regid 1234 --clear-groups"
PUSHED = "spin_to_be_pushed"
RECEIVER = Receiver()


def shell(command):
    result = run("sh", "-c", command)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def start(command):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        f"exec {command}", shell=True, stdin=pipe, stdout=pipe, bufsize=0, process_group=0
    )


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def wait_for(condition, what):
    """Seldom, since asking takes much of an emulated CPU."""
    wait_until(lambda: condition() or time.sleep(0.5), what)


def fetch(path):
    return urllib.request.urlopen(f"http://127.0.0.1:4510/{path}").read().decode()


def fetch_when_caught_up(query):
    """A sample waits 2 s for the unwinder, and an emulated one can be further behind than that."""

    def attempt():
        folded = fetch(f"profile?format=folded&{query}")
        return not re.search("over its share|unwinder busy|unknown mapping", folded) and folded

    return wait_until(attempt, "the unwinder has caught up")


def profile_spinning(name, command):
    spinner = start(command)
    wait_for(lambda: f"{name};" in fetch(f"profile?format=folded&comm={name}"), "it spins")
    folded = fetch_when_caught_up(f"seconds=2&comm={name}")
    stop(spinner)
    return folded


def status():
    return json.loads(fetch("status"))


def is_up():
    try:
        return fetch("healthz")
    except OSError:
        return False


def unit():
    names = "ActiveState,SubState,MainPID,NRestarts,Result,UnitFileState,WatchdogTimestampMonotonic"
    return dict(re.findall("(.*?)=(.*)", shell(f"systemctl show -p {names} smolderd")))


def journal():
    return shell("journalctl --sync; journalctl -o cat -u smolderd")


def configure(**settings):
    changes = {key.replace("_", "-"): value for key, value in settings.items()}
    CONFIGURATION.write_text(json.dumps({**json.loads(CONFIGURATION.read_text()), **changes}))


def install():
    shell("dpkg -i /opt/smolder.deb")
    health = shell("curl -sSf localhost:4510/healthz")
    return {"unit": unit(), "health": health, "release": os.uname().release}


def profile():
    """Another user's programs, which only that user may read, and one of them in a container."""
    shell("mkdir -p /home/tenant /srv; cp /opt/blocked.py /opt/chain /home/tenant")
    shell("chown -R 1234 /home/tenant; chmod -R go= /home/tenant")
    contain = "mount -t tmpfs none /srv && cp -p /home/tenant/chain /srv/contained"
    python = start(f"{AS_TENANT} python3 -S /home/tenant/blocked.py")
    gpu = start(
        f"{AS_TENANT} env LD_PRELOAD=/usr/lib/libsmolder-gpu.so SHIM=/usr/lib/libsmolder-gpu.so "
        "/opt/double/cases-13 start pause_here first_caller pause_here"
    )
    python.stdout.readline()
    gpu.stdout.readline()
    wait_for(lambda: "recorded" in str(status()["gpu_processes"]), "the shim is found")
    gpu.stdin.write(b"\n")
    gpu.stdout.readline()

    # One at a time, so that the unwinder has an emulated CPU.
    contained = f"unshare -mpfn sh -c '{contain} && exec {AS_TENANT} /srv/contained 600'"
    found = {
        "chain": profile_spinning("chain", f"{AS_TENANT} /home/tenant/chain 600"),
        "contained": profile_spinning("contained", contained),
        "offcpu": fetch_when_caught_up(f"type=offcpu&seconds=1&pid={python.pid}"),
    }
    for kind in "cpu", "gpu":
        found[kind] = fetch(f"profile?type={kind}&format=folded")

    shell("systemd-sysusers --inline 'u member 1236' 'm member smolder'")
    for user, name in (1234, "tenant"), (1235, "visitor"), (1236, "member"):
        ask = f"setpriv --reuid {user} --regid {user} --clear-groups curl -sSf localhost:4510"
        found[name] = shell(f"{ask}/profile?format=folded"), json.loads(shell(f"{ask}/status"))
    for process in python, gpu:
        stop(process)
    return found


def privileges():
    pids = {role: pid for role, pid in status()["pids"].items() if pid}
    threads = {
        role: [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        for role, pid in pids.items()
    }
    limits = Path("/sys/fs/cgroup/system.slice/smolderd.service")
    return {
        "threads": threads,
        "user": shell("id -u smolder").strip(),
        "state": shell("stat -c '%U %a' /var/lib/smolder").strip(),
        "limits": [(limits / name).read_text().strip() for name in ("memory.max", "cpu.max")],
    }


def reload():
    configure(hz=39)
    shell("systemctl reload smolderd")
    wait_for(lambda: status()["hz"] == 39, "the new rate holds")

    good = CONFIGURATION.read_text()
    CONFIGURATION.write_text('{"hz": 19, "retentoin": "1d"}')
    bad_status = run("systemctl", "reload", "smolderd").returncode
    CONFIGURATION.write_text(good)
    return {"bad status": bad_status, "after": unit(), "hz": status()["hz"]}


def watchdog():
    """It is fed every 15 seconds, and the steps before may take less."""
    first = unit()["WatchdogTimestampMonotonic"]
    wait_for(lambda: unit()["WatchdogTimestampMonotonic"] != first, "the watchdog is fed")
    return unit()


def crash():
    """The new server also reads what the next step needs: short windows, and little to push."""
    configure(window="3s", type="cpu", push_url=RECEIVER.url)
    before = status()["pids"]
    os.kill(before["collector"], signal.SIGKILL)
    wait_for(lambda: not is_running(before["server"]), "the server has ended")
    wait_for(is_up, "it is back")
    return {
        "left": [pid for pid in before.values() if pid and is_running(pid)],
        "unit": unit(),
        "past": fetch("profile?from=now-1h&comm=chain&format=folded"),
    }


def received():
    return sum(
        sample.values[-1]
        for push in list(RECEIVER.pushes)
        if push.labels["__name__"] == "process_cpu"
        for sample in push.profile.samples
        if any(frame.name == PUSHED for frame in sample.frames)
    )


def stored():
    return round(
        Folded.parse(fetch("profile?from=now-1h&format=folded")).under(PUSHED).seconds * 1e9
    )


def deliver():
    """Two seconds of work before an outage, two in it, and two after an upgrade during it."""
    shell("/opt/pushed 2")
    wait_for(received, "the first push has come")

    RECEIVER.otherwise = 503
    shell("/opt/pushed 2")
    before = unit()
    shell("dpkg -i /opt/smolder.deb")
    shell("/opt/pushed 2")
    fetch("profile?seconds=1&format=folded")
    found = {"in the outage": received(), "stored": stored(), "units": [before, unit()]}

    RECEIVER.otherwise = 200
    ended = time.time_ns()
    wait_for(
        lambda: any(push.profile.time > ended for push in list(RECEIVER.pushes)), "all has come"
    )
    RECEIVER.assert_nothing_came_twice()
    return {**found, "received": received(), "refused": RECEIVER.violations, "hz": status()["hz"]}


def doctor():
    """Lockdown cannot be undone, so this comes late."""
    narrow = "-all,+bpf,+perfmon,+checkpoint_restore,+sys_ptrace,+dac_read_search,+syslog"
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    result = run("setpriv", f"--bounding-set={narrow}", "smolder", "doctor", "--json")
    return json.loads(result.stdout)


def purge():
    pids = status()["pids"].values()
    shell("dpkg --purge smolder")
    return {
        "processes": [pid for pid in pids if pid and is_running(pid)],
        "files": shell("find /etc /usr/bin /usr/libexec /var /run/smolder* -name '*smolder*' || :"),
        "journal": journal(),
    }


def main():
    shell("stty -F /dev/ttyS1 raw")
    with open("/dev/ttyS1", "w") as port:
        for step in install, profile, privileges, reload, watchdog, crash, deliver, doctor, purge:
            print(f"{step.__name__} begins at {time.monotonic():.0f} s", flush=True)
            try:
                print(json.dumps([step.__name__, step()]), file=port, flush=True)
            except Exception:
                print(traceback.format_exc(), journal()[-2000:], flush=True)
                return


main()

"""make install and make uninstall, and what they put there. tests/service has the package."""
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.programs import run
from support.workloads import BUILD, ROOT

COMMANDS = ["smolderd", "smolder record", "smolder doctor", "flamegraph", "flamegraph diff"]
COMMANDS += ["smolder trace record", "smolder trace export", "smolder trace spans"]


def make(*arguments):
    """With no variable of the caller's, which could send files elsewhere."""
    result = run("make", "-C", ROOT, *arguments, umask=0o077, env={"PATH": os.environ["PATH"]})
    assert result.returncode == 0, result.stderr
    return result.stdout


def files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def installed(prefix):
    top = Path(tempfile.mkdtemp(dir=prefix))
    top.chmod(0o755)
    make("install", f"PREFIX={top}/my prefix")
    yield top / "my prefix"
    shutil.rmtree(top)


def test_an_installed_prefix_works_with_the_checkout_gone(installed, chain, scratch):
    double = shutil.copytree(BUILD / "tests" / "gpu", scratch / "double")
    hidden = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', ROOT
    record = *hidden, installed / "bin" / "smolder", "record"

    assert "spin" in run(*record, "-F", 997, "--", chain, 0.1, cwd="/").stdout
    gpu = "-t", "gpu", "--format", "folded", "-o", "-", "--", double / "cases-13", "first_caller"
    assert ";[gpu:launch];kernel 10000" in run(*record, *gpu, cwd="/").stdout


def test_everyone_may_read_it_whatever_the_umask(installed):
    assert not [path for path in installed.rglob("*") if path.stat().st_mode & 0o026 != 0o004]


def test_systemd_accepts_the_unit_and_smolderd_its_configuration(installed):
    unit, settings = (
        installed / "lib/systemd/system/smolderd.service",
        installed / "etc/smolder/smolderd.json",
    )
    assert f'ExecStart="{installed}/bin/smolderd" --config "{settings}"\n' in unit.read_text()
    verified = run("systemd-analyze", "verify", "--man=no", unit)
    assert verified.returncode == 0 and "smolderd.service" not in verified.stderr, verified.stderr
    assert run(installed / "bin/smolderd", "--config", settings, "--check-config").returncode == 0


def test_uninstalling_leaves_only_what_is_the_users(scratch):
    place = f"DESTDIR={scratch}", "PREFIX=/usr"
    make("install", *place)
    unit = (scratch / "usr/lib/systemd/system/smolderd.service").read_text()
    assert '"/usr/bin/smolderd" --config "/etc/smolder/smolderd.json"' in unit
    make("uninstall", *place)
    assert not files(scratch)

    settings = scratch / "etc/smolder/smolderd.json"
    settings.parent.mkdir()
    settings.write_text('{"hz": 19}')
    make("install", *place)
    assert "Keeping" in make("uninstall", *place)
    assert files(scratch) == {"etc/smolder/smolderd.json"} and settings.read_text() == '{"hz": 19}'


def options_of(installed, command):
    program, *rest = command.split()
    text = run(installed / "bin" / program, *rest, "--help").stdout
    return set(re.findall(r"^ +(?:-., )?(--[\w-]+)", text, re.M))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_man_page_has_an_entry_for_every_option(installed, command):
    name = command.replace(" ", "-")
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", installed / f"share/man/man1/{name}.1")
    assert page.stderr == "" and f"NAME\n       {name}" in page.stdout

    options = page.stdout.split("\nOPTIONS\n")[1].split("\nEXAMPLES\n")[0]
    entries = re.findall(r"^ {7}(?:-., )?(--[\w-]+)", options, re.M)
    assert len(entries) > 3 and set(entries) == options_of(installed, command)


def test_a_man_page_has_an_entry_for_every_type(installed):
    page = run("groff", "-man", "-Tascii", "-P-cbou", installed / "share/man/man1/smolderd.1")
    types = page.stdout.split("Types:\n")[1].split("\nOPTIONS\n")[0]
    entries = re.findall(r"^ {7}(\w+)", types, re.M)
    assert entries == "cpu offcpu wakeup gpu gpu_idle await alloc heap last_heap rss wall".split()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_of_options_is_aligned_and_fits(installed, command):
    program, *rest = command.split()
    text = run(installed / "bin" / program, *rest, "--help").stdout

    for line in text.split("\nOptions:\n")[1].split("\n\n")[0].splitlines():
        is_flag_alone = re.fullmatch(r" +--\S+ [A-Z]+", line)
        assert len(line) <= 100 and (is_flag_alone or re.match(r".{31} \S", line)), line


def complete(installed, line):
    script = (
        '. "$0/share/bash-completion/completions/$1"; COMP_WORDS=("$0/bin/$1" "${@:2}"); '
        'COMP_CWORD=$(($# - 1)); _smolder "$0/bin/$1" "${@: -1}" "${@: -2:1}"; '
        'printf "%s\\n" "${COMPREPLY[@]}"'
    )
    return set(run("bash", "-c", script, installed, *line.split(" "), cwd=installed).stdout.split())


def test_bash_completes_commands_options_and_types(installed):
    for command in COMMANDS:
        assert complete(installed, f"{command} --") == options_of(installed, command)
    assert complete(installed, "smolder ") >= {"record", "top", "stat", "doctor"}
    assert complete(installed, "flamegraph ") >= {"fuse", "diff", "top", "share"}
    assert complete(installed, "smolder trace ") == {"record", "info", "export", "spans"}
    assert complete(installed, "smolder trace export a.trace --format p") == {"pprof", "perfetto"}
    assert not complete(installed, "smolder trace info ")
    assert complete(installed, "smolder record -t w") == {"wall", "wakeup"}
    assert complete(installed, "flamegraph --frames j") == {"java", "javascript"}
    assert not complete(installed, "smolder record -- ls --")

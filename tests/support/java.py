"""JDKs, the Java frames in a pprof, and two independent sources of truth: JFR and the bytecode."""
import json
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from support.folded import Folded
from support.programs import run
from support.workloads import SOURCES, conda_environment

DEBIAN_HOME = next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"), None)
WORKLOADS = SOURCES / "java"

DIAGNOSTIC = "-XX:+UnlockDiagnosticVMOptions"
EXACT_LINES = [DIAGNOSTIC, "-XX:+DebugNonSafepoints"]
# Whatever the JVM has generated, and so has no class file.
GENERATED = re.compile(r"\$\$Lambda|^java\.lang\.invoke\.|\$Proxy|Generated\w*Accessor")


class Jdk:
    def __init__(self, name):
        """Takes a version to get from conda-forge, or the directory of a JDK."""
        home = conda_environment(f"java-{name}", f"openjdk={name}") if name.isdigit() else name
        self.java, self.javac, self.javap = (
            Path(home, "bin", program).resolve() for program in ("java", "javac", "javap")
        )
        self.home = self.javac.parents[1]
        self.library = next(self.home.glob("**/server/libjvm.so"))
        self.release = re.search(r'version "([\d._]+)', run(self.java, "-version").stderr).group(1)
        self.version = int(re.match(r"(?:1\.)?(\d+)", self.release).group(1))

    def compile(self, directory, *names):
        sources = [WORKLOADS / f"{name}.java" for name in names]
        directory.mkdir(exist_ok=True)
        run(self.javac, "-encoding", "UTF-8", "-d", directory, *sources, check=True)

    def as_unsupported(self, directory):
        """Put this before a command, and its JVM claims to be Java 99."""
        banner = re.compile(rb"\(" + re.escape(self.release.encode()) + rb"(?=[^()]*\), built on)")
        copy = directory / "libjvm.so"
        copy.write_bytes(banner.sub(lambda old: b"(99" + old[0][3:], self.library.read_bytes()))

        script = 'mount --bind "$0" "$1" && shift && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", script, copy, self.library]

    def collector_flags(self, name):
        return ["-XX:+UnlockExperimentalVMOptions", *(f"-XX:+{flag}" for flag in name.split())]


def java_frames(sample):
    """Root first."""
    return [frame for frame in reversed(sample.frames) if frame.mapping == "[java]"]


def java_only(samples):
    """Keeps the markers, so that a stack with a gap never passes for a right one."""

    def names(sample):
        for frame in reversed(sample.frames):
            if frame.mapping == "[java]" or re.match(r"\[(truncated|lost|unknown)", frame.name):
                yield frame.name

    return Folded((";".join(names(sample)), sample.values[-1]) for sample in samples)


def is_whole_and_named(sample):
    unfinished = r"\[(truncated|lost|unknown|anonymous code)|libjvm\.so\+0x"
    return not any(re.match(unfinished, frame.name) for frame in sample.frames)


def share_of(samples, condition):
    return sum(sample.values[0] for sample in samples if condition(sample)) / sum(
        sample.values[0] for sample in samples
    )


def flight_recorder_flags(path, interval="10ms"):
    """Records nothing but samples of running Java code, with all of their frames."""
    settings = path.with_suffix(".jfc")
    settings.write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample">'
        f'<setting name="enabled">true</setting><setting name="period">{interval}</setting>'
        "</event></configuration>"
    )
    return [
        "-XX:FlightRecorderOptions=stackdepth=2048",
        f"-XX:StartFlightRecording=settings={settings},filename={path},dumponexit=true",
    ]


def read_flight_recording(path):
    """Each sample's time, and its methods, root first."""
    text = run(
        DEBIAN_HOME / "bin/jfr", "print", "--json", "--stack-depth", 2048, path, check=True
    ).stdout

    def name(method):
        return f"{method['type']['name'].replace('/', '.')}.{method['name']}"

    samples = [event["values"] for event in json.loads(text)["recording"]["events"]]
    return [
        (sample["startTime"], [name(f["method"]) for f in sample["stackTrace"]["frames"][::-1]])
        for sample in samples
        if sample.get("stackTrace")
    ]


def hottest(stacks, count):
    """The shares of the methods that are most often the leaf, among pairs of names and weights."""
    leaves = Counter()
    for names, weight in stacks:
        shown = [name for name in names if not GENERATED.search(name)]
        if shown:
            leaves[shown[-1]] += weight
    return {name: weight / sum(leaves.values()) for name, weight in leaves.most_common(count)}


def read_calls(jdk, classes, class_path):
    """By a method and a line, the plain names of the methods that the bytecode there calls."""
    listing = subprocess.run(
        [jdk.javap, "-c", "-l", "-p", "-cp", class_path, *classes], capture_output=True, text=True
    ).stdout
    calls = defaultdict(set)

    for body in re.split(r"^Compiled from .*\n", listing, flags=re.M)[1:]:
        owner = re.search(r"(?:class|interface) ([\w.$]+)", body).group(1)
        for method in re.split(r"^  (?=\S)", body, flags=re.M)[1:]:
            name = re.search(r"([\w.$]+)\(|static \{\}|$", method.split("\n")[0]).group(1)
            name = "<init>" if name == owner else name or "<clinit>"
            rows = sorted((int(at), int(n)) for n, at in re.findall(r"line (\d+): (\d+)", method))
            for index, callee in re.findall(r'(\d+): invoke.*?[ .:]"?([\w$<>]+)"?:\(', method):
                line = max((row for row in rows if row[0] <= int(index)), default=(0, 0))[1]
                calls[f"{owner}.{name}", line].add(callee)
    return calls


def find_impossible(jdk, samples, class_path="."):
    """The samples in which a method is called from a line that has no such call."""

    def calls_in(sample):
        for callee, caller in zip(sample.frames, sample.frames[1:]):
            if callee.mapping == caller.mapping == "[java]":
                if not any(GENERATED.search(frame.name) for frame in (callee, caller)):
                    yield caller, callee

    callers = {caller.name for sample in samples for caller, _ in calls_in(sample)}
    classes = {name.rsplit(".", 1)[0] for name in callers if not name.startswith("[")}
    calls = read_calls(jdk, sorted(classes), class_path)
    assert calls, "javap found no bytecode"

    def is_impossible(caller, callee):
        return callee.name.rsplit(".")[-1] not in calls.get((caller.name, caller.line), ())

    return [
        (sample, pair)
        for sample in samples
        for pair in [next((pair for pair in calls_in(sample) if is_impossible(*pair)), None)]
        if pair
    ]


TOMCAT_PATH = "/usr/share/tomcat10/lib/*:/usr/share/tomcat10/bin/tomcat-juli.jar"
TOMCAT_PAGES = [
    "/servlets/servlet/RequestHeaderExample",
    "/servlets/servlet/RequestParamExample?firstname=Ada&lastname=Lovelace",
    "/jsp/jsp2/el/basic-arithmetic.jsp",
    "/jsp/jsp2/simpletag/repeat.jsp",
]


def tomcat_arguments(directory):
    """For a JVM that serves Tomcat's own examples, and prints its port."""
    source = WORKLOADS / "Container.java"
    run(DEBIAN_HOME / "bin/javac", "-cp", TOMCAT_PATH, "-d", directory, source, check=True)
    examples = "/usr/share/tomcat10-examples/examples"
    return ["-Xmx256m", "-cp", f"{TOMCAT_PATH}:{directory}", "Container", directory, examples]


def tomcat_load(directory, port):
    """A command that asks for those pages in turn, without end."""
    for page in TOMCAT_PAGES:
        run("curl", "-sSf", f"http://127.0.0.1:{port}{page}", check=True)

    # With a session, the server does not make one for each request.
    headers = run("curl", "-sSi", f"http://127.0.0.1:{port}{TOMCAT_PAGES[-1]}", check=True).stdout
    cookie = "Cookie: " + re.search(r"JSESSIONID=\w+", headers).group()
    script = Path(directory, "pages.lua")
    script.write_text(
        f"pages, n = {{{json.dumps(TOMCAT_PAGES)[1:-1]}}}, 0\n"
        "function request() n = n + 1; return wrk.format(nil, pages[n % #pages + 1]) end\n"
    )
    return ["wrk", "-t1", "-c8", "-d24h", "-H", cookie, "-s", script, f"http://127.0.0.1:{port}"]

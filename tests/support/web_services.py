"""Real web services in Ruby, PHP and Python, from Debian's packages, each kept busy by wrk."""

import os
import shutil
import socket
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from support.measuring import QUIET, running
from support.programs import wait_until
from support.workloads import SOURCES

FPM_CONFIGURATION = """
[global]
error_log = {directory}/fpm.log
[www]
user = nobody
group = nogroup
listen = {directory}/fpm.sock
listen.mode = 0666
pm = static
pm.max_children = 2
pm.max_requests = {requests}
"""

NGINX_CONFIGURATION = """
daemon off;
pid {directory}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {directory}; fastcgi_temp_path {directory}; proxy_temp_path {directory};
    scgi_temp_path {directory}; uwsgi_temp_path {directory};
    server {{
        listen 127.0.0.1:{port};
        location / {{
            include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME {directory}/index.php;
            fastcgi_pass unix:{directory}/fpm.sock;
        }}
    }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url) as reply:
            return b"<li>" in reply.read()
    except OSError:
        return False


@contextmanager
def loaded(port: int) -> Iterator[None]:
    url = f"http://127.0.0.1:{port}/orders/7"
    wait_until(lambda: answers(url), "the service answers")
    with running("wrk", "-t1", "-c4", "-d1h", url, **QUIET):
        yield


@contextmanager
def site(source: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        shutil.copy2(SOURCES / source, directory)
        yield Path(directory)


@contextmanager
def busy_puma(*flags: str, workers: int = 2) -> Iterator[int]:
    """Gives the pid of the parent of Puma's workers, which run Rails."""
    port = free_port()
    options = "-e", "production", "-w", workers, "-t", "2:2", "-b", f"tcp://127.0.0.1:{port}"
    with site("ruby/config.ru") as directory:
        command = "/usr/bin/ruby", *flags, "/usr/bin/puma", "--preload", *options
        with running(*command, cwd=directory, **QUIET) as server, loaded(port):
            yield server.pid


@contextmanager
def busy_fpm(*settings: str, requests: int = 1000) -> Iterator[int]:
    """Gives the pid of the parent of FPM's workers. Each ends after so many requests, unless 0."""
    port = free_port()
    with site("php/index.php") as directory:
        values: "dict[str, Any]" = {"directory": directory, "port": port, "requests": requests}
        (directory / "fpm.conf").write_text(FPM_CONFIGURATION.format(**values))
        (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(**values))

        program = next(Path("/usr/sbin").glob("php-fpm?*"))
        fpm = program, "-F", "-y", directory / "fpm.conf", *(f"-d{each}" for each in settings)
        nginx = "/usr/sbin/nginx", "-e", directory / "nginx.log", "-c", directory / "nginx.conf"
        with running(*fpm, **QUIET) as server, running(*nginx, **QUIET), loaded(port):
            yield server.pid


@contextmanager
def busy_gunicorn() -> Iterator[int]:
    """Gives the pid of the parent of Gunicorn's workers, which run Django."""
    port = free_port()
    options = "--preload", "-w", 2, "--threads", 2, "-b", f"127.0.0.1:{port}", "shop:application"
    with site("python/shop.py") as directory:
        with running("/usr/bin/gunicorn", *options, cwd=directory, **QUIET) as server, loaded(port):
            yield server.pid

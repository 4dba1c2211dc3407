"""The manual's links, and the source's mentions of its pages."""
import re

import pytest

from support.manual import PAGES, anchors, links
from support.workloads import ROOT


def targets(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        if "://" not in path:
            yield link, (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_heading_that_exist(page):
    broken = [
        link
        for link, path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    listed = {path for _, path, _ in targets(ROOT / "README.md")}
    assert set(PAGES) - listed == {ROOT / "README.md"}


def test_every_page_that_the_source_names_exists():
    folders = ".make", "bpf", "cmd", "daemon", "lib", "shim", "systemd"
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.is_file()]
    named = {name for path in files for name in re.findall(rb"docs/[\w/-]+\.md", path.read_bytes())}

    assert named
    assert [name for name in named if not (ROOT / name.decode()).exists()] == []

"""Reads the manual's Markdown."""
import re
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support.workloads import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def tokens(page: Path) -> list[Token]:
    return list(MarkdownIt().enable("table").parse(page.read_text()))


def links(page: Path) -> list[str]:
    """Where the page's links and images point, as written."""
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [str(target) for target in targets if target]


def anchors(page: Path) -> set[str]:
    """The fragment that GitHub gives to each heading."""
    parsed = tokens(page)
    headings = [text for start, text in zip(parsed, parsed[1:]) if start.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", each.content.lower()).replace(" ", "-") for each in headings}


def code_blocks(page: Path, language: str) -> list[str]:
    return [each.content for each in tokens(page) if each.type == "fence" and each.info == language]

"""The relative links of Markdown pages, with anchors as GitHub makes them."""

import os
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode


def nodes_of(page: Path, *types: str) -> list[SyntaxTreeNode]:
    tree = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(page.read_text()))
    return [node for node in tree.walk() if node.type in types]


def blocks_of(page: Path, language: str) -> list[str]:
    return [node.content for node in nodes_of(page, "fence") if node.info == language]


def anchors_of(page: Path) -> set[str]:
    anchors: set[str] = set()
    seen: Counter[str] = Counter()
    for heading in nodes_of(page, "heading"):
        text = "".join(n.content for n in heading.walk() if n.type in ("text", "code_inline"))
        slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return anchors


def links_of(page: Path) -> list[str]:
    nodes = nodes_of(page, "link", "image")
    links = [str(node.attrs["href" if node.type == "link" else "src"]) for node in nodes]
    return [link for link in links if not urlsplit(link).scheme]


def dead_links(folder: Path) -> list[str]:
    """In every page under the folder. A link out of the folder is dead too."""
    folder = folder.absolute()
    anchors = {page: anchors_of(page) for page in sorted(folder.rglob("*.md"))}
    assert anchors, f"{folder} has no pages"

    def is_live(page: Path, link: str) -> bool:
        path, _, anchor = unquote(link).partition("#")
        # Not resolve(), which would follow Bazel's symbolic links out of the folder.
        target = Path(os.path.normpath(page.parent / path)) if path else page
        is_there = target.is_relative_to(folder) and target.exists()
        return is_there and (not anchor or anchor in anchors.get(target, ()))

    return [
        f"{page.relative_to(folder)}: {link}"
        for page in anchors
        for link in links_of(page)
        if not is_live(page, link)
    ]

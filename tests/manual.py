"""The manual's pages, and the code in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks(language, pages=PAGES):
    """A block that names no language counts as shell, so that none goes unchecked."""
    found = [
        Block(page, fence.string.count("\n", 0, fence.start()) + 1, fence[1] or "sh", fence[2])
        for page in pages
        for fence in _FENCE.finditer(page.read_text())
    ]
    return [block for block in found if language in (block.language, None)]


def prose(page):
    return _FENCE.sub("", page.read_text())

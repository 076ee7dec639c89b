"""The examples in the README and in docs/."""

import re

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page):
    """In their order, without comments. In a transcript, a command follows a dollar sign."""
    found = []
    for language, text in blocks(page, "(sh|console)"):
        lines = text.replace("\\\n", "").splitlines()
        found += lines if language == "sh" else [own[2:] for own in lines if own.startswith("$ ")]
    return [own for line in found if (own := re.sub(r"(^|\s)#.*", "", line).strip())]

"""The code blocks of README.md and docs/."""

import ast
import re
import shlex
import textwrap
from typing import NamedTuple

from tests.support.fleet import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_SHELLS = ("console", "sh", "bash", "shell")


class Example(NamedTuple):
    page: str
    kind: str  # command, settings, spider, program, or else the block's language.
    text: str

    def __str__(self):
        return f"{self.page}: {self.text if self.kind == 'command' else self.kind}"

    @property
    def words(self):
        """Of a command line. In a pipeline, those of the part that is ours."""
        lexer = shlex.shlex(self.text, posix=True, punctuation_chars="|&;>")
        lexer.whitespace_split = True
        parts = [[]]
        for word in lexer:
            parts.append([]) if not word.strip("|&;>") else parts[-1].append(word)
        return next((part for part in parts if part[:1] == ["scrapy"]), parts[0])


def examples_in(page, markdown):
    for _, language, text in _BLOCK.findall(markdown):
        text = textwrap.dedent(text)
        if language in _SHELLS:
            prompt = r"\$ " if language == "console" else ""
            lines = re.findall(rf"^{prompt}([^#\s].*)", text.replace("\\\n", ""), re.MULTILINE)
            assert lines, f"{page} has a {language} block without a command"
            for line in lines:
                yield Example(page, "command", re.sub(r"\s+# .*", "", line))
        else:
            yield Example(page, _python_kind(text) if language == "python" else language, text)


def _python_kind(text):
    imports = ast.Import | ast.ImportFrom
    body = [node for node in ast.parse(text).body if not isinstance(node, imports)]
    if all(
        isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).isupper() for node in body
    ):
        return "settings"
    if not all(isinstance(node, ast.ClassDef | ast.FunctionDef) for node in body):
        return "program"
    return "spider" if 'name = "books"' in text else "fragment"


def all_examples():
    """Each once, however many pages show it."""
    found = (each for page in PAGES for each in examples_in(page.name, page.read_text()))
    return list({each.text: each for each in found}.values())

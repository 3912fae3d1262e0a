"""A Markdown document as its front matter and its blocks of plain text."""

import html
import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from memsync_pipeline.errors import InvalidInput

if TYPE_CHECKING:
    from markdown_it.token import Token

MARKDOWN = "Markdown"
"""The format of a table whose rows are whole documents, each with a `path` and its `markdown`."""

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.{0,65536}?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_UNQUOTED_COLON = re.compile(r"^([\w-]+: +)([^\s\"'\[{|>][^\n]*)$", re.MULTILINE)
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|pre|summary)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE
)
_LONGEST_CONTEXT = 200


@dataclass(slots=True)
class Paragraph:
    """A heading, a paragraph, a bullet or a table's row. Code, comments and struck-out words are none of them."""

    line: int
    text: str
    context: tuple[str, ...]
    """The headings above it and the bullets or lead-in that it is under, outermost first."""
    has_title: bool
    """The first of `context` is a top-level heading."""
    links: tuple[str, ...] = ()
    is_heading: bool = False
    depth: int = 0
    """How many lists it is in."""
    introduces: bool = False
    """It is only a label for the list below it."""


def split_front_matter(name: str, text: str) -> tuple[dict[str, Any], str]:
    """All values are text, so that an id of 007 stays one. The body keeps its line numbers."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    import yaml  # slow to import

    # People and agents leave "title: Plan: May" unquoted, which YAML forbids.
    source = _UNQUOTED_COLON.sub(lambda line: line[1] + json.dumps(line[2]) if ": " in line[2] else line[0], match[1])
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(source)):
            raise yaml.YAMLError  # a few aliases can stand for gigabytes
        front = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise InvalidInput(f"the front matter of {name} is not plain YAML. Correct it.") from None
    return (front, "\n" * match[0].count("\n") + text[match.end() :]) if isinstance(front, dict) else ({}, text)


def blocks_of(markdown: str) -> list[Paragraph]:
    from markdown_it import MarkdownIt  # slow to import

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    blocks: list[Paragraph] = []
    headings: dict[str, str] = {}
    parents: list[str | None] = []
    header: list[str] = []
    cells: list[str] = []
    tokens = parser.parse(markdown.replace("\xa0", " "))  # text pasted from a page has these after its # and -

    def add(token: "Token", text: str, **more: Any) -> None:
        context = tuple(part[:_LONGEST_CONTEXT] for part in (*headings.values(), *parents) if part)
        if re.search(r"\w", text):
            blocks.append(Paragraph(line, text, context, "h1" in headings, _links(token), depth=len(parents), **more))

    line = 1
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else line
        if token.type.endswith("_list_open"):
            above = blocks[-1] if blocks and before and before.type == "paragraph_close" else None
            if above and above.text.endswith(":") and len(above.text.split()) <= 6:
                above.introduces = True
            parents.append(above.text if above and (parents or above.introduces) else None)
        elif token.type.endswith("_list_close"):
            parents.pop()
        elif token.type == "inline" and before and before.type == "heading_open":
            headings = {level: title for level, title in headings.items() if level < before.tag}
            add(token, _plain(token), is_heading=True)
            headings[before.tag] = _plain(token)
        elif token.type == "inline" and before and before.type == "paragraph_open":
            add(token, _plain(token))
        elif token.type == "inline":
            cells.append(_plain(token))
        elif token.type == "html_block":  # also the notes inside a tag such as <details> or <preferences>
            for part in re.split(r"\n *[-*+] ", "\n" + html.unescape(_MARKUP.sub(" ", token.content))):
                add(token, " ".join(part.split()))
        elif token.type == "thead_open":
            header = []
        elif token.type == "tr_close":
            if header:
                pairs = zip(header, cells, strict=False)
                add(token, "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell))
            header, cells = header or cells, []
    return blocks


def _plain(inline: "Token") -> str:
    parts, struck = [], False
    for token in inline.children or ():
        struck = token.type == "s_open" or (struck and token.type != "s_close")
        if token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif not struck and token.type in ("text", "code_inline"):
            parts.append(token.content)
        elif token.type == "html_inline" and not re.match(
            r"<!--|</?(br|b|i|u|a|em|strong|span|img|kbd|su[bp])\b", token.content
        ):
            parts.append(token.content)  # mostly a placeholder, such as <name>
    lines = [line.strip() for line in "".join(parts).split("\n") if line.strip()]
    # Lines such as "Name: Noor" each stand alone. Other line breaks only wrap a paragraph.
    return ("\n" if all(re.match(r"[^:.]{1,30}: ", line) for line in lines) else " ").join(lines)


def _links(inline: "Token") -> tuple[str, ...]:
    return tuple(str(token.attrs["href"]) for token in inline.children or () if token.type == "link_open")

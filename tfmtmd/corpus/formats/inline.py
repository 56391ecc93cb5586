"""Reads text whose spans are marked in it, with a sentence on each line."""

import re
from collections.abc import Callable
from typing import NamedTuple
from xml.sax import saxutils

from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.text.spans import UNKNOWN, Sentence


class _Style(NamedTuple):
    """A `span` with the groups `label` and `text`, and what is `left` of one that is broken."""

    example: str
    span: re.Pattern[str]
    left: re.Pattern[str]
    unescape: Callable[[str], str] = str


# Any but those of HTML and of a corpus's own structure.
_ELEMENT = (
    r"(?!(?i:em|strong|span|div|li|t[dhr]|h\d|title|code|su[bp]|font|text|doc)>)[^\W\d][\w.-]{1,60}"
)
_STYLES = (
    _Style(  # BosonNLP
        "{{LOC:Oslo}}",
        re.compile(r"\{\{(?P<label>[\w.-]{1,60}):(?P<text>(?:(?!\{\{|\}\}).){1,500})\}\}"),
        re.compile(r"\{\{[\w.-]{1,60}:"),
    ),
    _Style(  # YEDDA, which writes $ for a suggestion that nobody has confirmed.
        "[@Oslo#LOC*]",
        re.compile(
            r"\[(?:@|(?P<guess>\$))(?P<text>(?:(?!\[[@$]|\*\]).){1,500})#(?P<label>[^#*]{1,60})\*\]"
        ),
        re.compile(r"#[^#*\s]{1,60}\*\]"),
    ),
    _Style(  # OpenNLP
        "<START:LOC> Oslo <END>",
        re.compile(r"<START:(?P<label>[^\s<>]{1,60})> (?P<text>[^<>]{1,500}) <END>"),
        re.compile(r"<START[:>]|<END>"),
    ),
    _Style(  # MUC
        '<ENAMEX TYPE="LOC">Oslo</ENAMEX>',
        re.compile(
            r'<((?:ENA|TI|NU)MEX) TYPE="(?P<label>[^"<>]{1,60})"[^<>]{0,200}>'
            r"(?P<text>[^<>]{1,500})</\1>"
        ),
        re.compile(r"</?[A-Z]+[ >]"),
        saxutils.unescape,
    ),
    _Style(
        "<LOC>Oslo</LOC>",
        re.compile(rf"<(?P<label>{_ELEMENT})>(?P<text>[^<>]{{1,500}})</(?P=label)>"),
        re.compile(rf"</{_ELEMENT}>|<[A-Z]{{2,}}>"),
        saxutils.unescape,
    ),
)


def matches(file: LabelledFile) -> bool:
    """Holds where some lines have spans among other text. XML has its elements on whole lines."""
    lines = [line[:2000] for line in file.sample[:1000]]
    if lines[0].lstrip().startswith(("<?", "<!")) or share("\t" in line for line in lines) > 0.5:
        return False
    return any(
        share(style.span.search(line) and not style.span.fullmatch(line.strip()) for line in lines)
        > 0.05
        for style in _STYLES
    )


def parse(file: LabelledFile) -> list[Sentence]:
    style = max(_STYLES, key=lambda style: sum(bool(style.span.search(x)) for x in file.sample))
    file.diagnostics.spans = f"markup like {style.example}"
    texts = [
        _marked(line, n, style, file.name) for n, line in enumerate(file.lines, 1) if line.strip()
    ]
    if texts and not any(marked.marks for marked in texts):
        raise UserError(f"{file.name} has no markup such as {style.example}. Drop format=.")
    return [offsets.settle(marked, file.diagnostics, file.options.depth) for marked in texts]


def _marked(line: str, number: int, style: _Style, source: str) -> Marked:
    parts, marks, place = list[str](), [], f"line {number}"
    size = done = 0
    for found in style.span.finditer(line):
        before, inside = map(style.unescape, (line[done : found.start()], found["text"]))
        start, size, done = size + len(before), size + len(before) + len(inside), found.end()
        label = UNKNOWN if found.groupdict().get("guess") else found["label"]
        marks.append(Mark(((start, size),), label, place))
        parts += before, inside
    if left := style.left.search(style.span.sub(" ", line)):
        raise UserError(
            f"{source}, {place}: {left[0]!r} belongs to markup that is broken, or nested in other "
            f"markup. Write each span as {style.example}, on one line and with none inside it."
        )
    return Marked("".join(parts) + style.unescape(line[done:]), marks, number, place)

"""The parts of an HTML page that needs no other file and runs no script.

A page is `head(title)`, then its body, then `FOOT`. All that a user wrote, labels and file names
too, goes through `escape`, `highlight` or `marked`.
"""

import html
import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

FOOT = "</body>\n</html>\n"

# Control characters but the tab, what breaks a line or turns the direction of all that follows,
# the byte order mark, and lone surrogates.
_UNPRINTABLE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_HUE_SEED = 187  # Sets PER, LOC, ORG, GPE and MISC far apart.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """\
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
"""
_MARK_STYLE = """\
.tfmtmd .text { margin: 0; line-height: 2; white-space: pre-wrap; overflow-wrap: anywhere; }
.tfmtmd mark {
  color: inherit; background: hsl(var(--hue) 85% 55% / 0.25);
  border-bottom: 2px solid hsl(var(--hue) 70% 45%); border-radius: 3px 3px 0 0;
  margin: 0 2px; padding: 2px 3px; word-break: keep-all;
}
.tfmtmd mark::after {
  content: "\\2060" attr(data-note); /* The word joiner keeps a note on its span's line. */
  direction: ltr; unicode-bidi: isolate; white-space: nowrap;
  margin: 0 0.3em; font-size: 0.7em; opacity: 0.8;
}
"""
_STYLE += _MARK_STYLE.replace(".tfmtmd ", "")
_LINE_END = re.compile(r"\r?\n")


class Mark(NamedTuple):
    """A stretch of a text, end exclusive.

    `label` picks its colour, unless the page styles the class `kind`. `note` follows it.
    """

    start: int
    end: int
    label: str
    note: str
    kind: str = ""


def head(title: str, style: str = "") -> str:
    """Returns a page up to its heading. `style` is more CSS, and is not escaped."""
    return (
        '<!DOCTYPE html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{_STYLE}{style}</style>\n</head>\n"
        f"<body>\n<h1>{escape(title)}</h1>\n"
    )


def fragment(content: str) -> str:
    """Returns HTML for someone else's page, such as a notebook, with a style that stays in it."""
    return f'<div class="tfmtmd"><style>\n{_MARK_STYLE}</style>{content}</div>'


def escape(text: str) -> str:
    """Makes text fit for an element or a quoted attribute. A NUL, say, is shown as ⟨U+0000⟩."""
    return html.escape(_UNPRINTABLE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text))


def highlight(text: str, marks: Iterable[Mark]) -> str:
    """Returns a paragraph of marked text."""
    return paragraph(marked(text, marks))


def paragraph(content: str) -> str:
    """Sets what is already HTML in its own direction, and keeps its white space."""
    return f'<p class="text" dir="auto">{content}</p>'


def marked(text: str, marks: Iterable[Mark], keeps_lines: bool = False) -> str:
    """Returns text as HTML. `marks` are in order and do not overlap.

    Notes are drawn by the style sheet, so copying and searching find the text alone. Line ends
    are spelt out like other control characters, unless it `keeps_lines`.
    """

    def plain(part: str) -> str:
        return "\n".join(map(escape, _LINE_END.split(part))) if keeps_lines else escape(part)

    parts, done = [], 0
    for start, end, label, note, kind in marks:
        hue = zlib.crc32(escape(label).encode(), _HUE_SEED) % 360
        look = f'class="{escape(kind)}"' if kind else f'style="--hue:{hue}"'
        opening = f'<mark {look} data-note="{escape(note)}">'
        parts += [plain(text[done:start]), opening, plain(text[start:end]), "</mark>"]
        done = end
    return "".join(parts) + plain(text[done:])

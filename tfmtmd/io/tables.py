"""Lines up words of any script, whatever characters they hold."""

import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Spells out, as Python does, the characters that would be invisible or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def width(text: str) -> int:
    """The columns that a terminal gives the text: two for a Chinese character."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def table(title: str, rows: Sequence[Sequence[str]], sides: str = "") -> str:
    """Returns the aligned rows under a title."""
    return f"{title}\n{align(rows, sides)}"


def align(rows: Sequence[Sequence[str]], sides: str = "") -> str:
    """Aligns each column as its `<` or `>` in `sides` says; by default, all but the first right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    sides = sides or "<".ljust(len(widths), ">")

    def pad(cell: str, side: str, columns: int) -> str:
        padding = " " * (columns - width(cell))
        return cell + padding if side == "<" else padding + cell

    return "\n".join("  ".join(map(pad, row, sides, widths)).rstrip() for row in rows)

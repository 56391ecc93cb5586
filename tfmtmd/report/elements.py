"""The pieces that all sections are made of. They take HTML, so a user's text comes by `name`."""

from collections.abc import Iterable, Sequence

from tfmtmd.io import markup


def name(text: str) -> str:
    """Makes HTML of a label or a path. Its direction does not spread to its neighbours."""
    return f"<bdi>{markup.escape(text)}</bdi>"


def note(content: str) -> str:
    return f'<p class="note">{content}</p>\n'


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def side_by_side(*parts: str) -> str:
    """Sets parts in a row, or below one another on a narrow screen."""
    return f'<div class="panels">\n{"".join(parts)}</div>\n'


def table(kind: str, head: Sequence[str], rows: Iterable[Sequence[str]], above: str = "") -> str:
    """Returns a table that scrolls by itself if it is wide.

    Args:
        kind: Its class.
        head: The heading of each column.
        rows: The cells of each row, of which the first is its heading.
        above: The `th` elements of a row that groups the columns.
    """
    headings = [above, "".join(f'<th scope="col">{cell}</th>' for cell in head)]
    body = (
        f'<tr><th scope="row">{first}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>\n'
        for first, *cells in rows
    )
    return (
        f'<div class="wide"><table class="{kind}">\n'
        f"<thead>{''.join(f'<tr>{row}</tr>' for row in headings if row)}</thead>\n"
        f"<tbody>\n{''.join(body)}</tbody></table></div>\n"
    )

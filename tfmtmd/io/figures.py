"""Draws Matplotlib figures in one style, and saves them."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from tfmtmd.errors import UserError
from tfmtmd.io import files, fonts

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    # A user's `$` is a dollar sign.
    "text.parse_math": False,
    "text.usetex": False,
    # As text, an SVG's words are drawn with the fonts of whoever views it.
    "svg.fonttype": "none",
}


@contextlib.contextmanager
def drawing(style: Mapping[Any, Any]) -> Iterator[None]:
    """Sets the shared style, and more rcParams over it, until the block ends."""
    with fonts.quietly(), matplotlib.rc_context(_STYLE | dict(style)):
        yield


def save(figure: Figure, path: Path, dpi: int = 110) -> None:
    """Writes a figure atomically, in the format that the name ends in."""
    try:
        with files.replacing(path) as file:
            figure.savefig(file, format=path.suffix.lower().removeprefix("."), dpi=dpi)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None

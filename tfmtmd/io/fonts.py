"""Finds installed fonts that can draw a text."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

from matplotlib import font_manager

_BUNDLED = "DejaVu Sans"
# It has a box for every character.
_PLACEHOLDERS = "lastresort"


def choose(text: str) -> tuple[list[str], set[str]]:
    """Returns font families to fall back through, and the characters that none of them has."""
    families: list[str] = []
    missing = set(text)
    for name in sorted(set(font_manager.get_font_names()), key=_preference):
        if not missing:
            break
        if _PLACEHOLDERS in name.lower().replace(" ", ""):
            continue
        if found := missing & _characters(name):
            families.append(name)
            missing -= found
    return families, missing


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Stops Matplotlib's remarks on each missing glyph, and each font without a normal weight."""

    def is_news(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    logger = logging.getLogger(font_manager.__name__)
    logger.addFilter(is_news)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            yield
    finally:
        logger.removeFilter(is_news)


def _preference(name: str) -> tuple[bool, bool, bool, str]:
    """Sans-serif faces first, and those for Simplified Chinese before other regions'."""
    return name != _BUNDLED, "Sans" not in name and "Hei" not in name, "SC" not in name, name


def _characters(name: str) -> set[str]:
    """Asks for the face that Matplotlib would draw with, since a family's faces differ."""
    try:
        path = font_manager.findfont(
            font_manager.FontProperties(family=[name]), fallback_to_default=False
        )
        return set(map(chr, font_manager.get_font(path).get_charmap()))
    except (OSError, RuntimeError, ValueError):
        return set()

"""Finds where paragraphs and sentences start. `network.passages` is its twin in core ops.

The stretch between two breaks is a passage. The encoder and the CRF read each by itself, so no
span crosses a break, and a model of single sentences reads a document as it was trained to.
"""

import enum

import numpy as np

from tfmtmd.text.rules import Shape, TextRules
from tfmtmd.text.tokenizer import Tokenized, code_points

PUNCTUATION = ".,;:!?。，、；：！？"
LINE_ENDS = ((0x0A, 1), (0x0B, 1), (0x0C, 1), (0x0D, 1), (0x85, 1), (0x2028, 1), (0x2029, 2))
"""Sorted pairs of a code point and how many lines it ends. CR ends none before LF."""
ABBREVIATIONS = {Shape.UPPER: 4, Shape.LOWER: 2}
"""By its first letter, the longest word whose full stop may be its own, as in `Bros.` or `e.g.`"""


class Break(enum.IntEnum):
    """What lies before a unit."""

    NONE = 0
    SENTENCE = 1
    PARAGRAPH = 2


def find_breaks(rules: TextRules, text: Tokenized) -> np.ndarray:
    """Returns the `Break` before each unit. The start of a text counts as a paragraph's."""
    breaks = np.zeros(len(text.starts), np.int8)
    if rules.breaks == "sentences":
        breaks[_sentence_starts(rules, text)] = Break.SENTENCE
    if rules.breaks != "none":
        breaks[_paragraph_starts(text)] = Break.PARAGRAPH
    breaks[_firsts(text)] = Break.PARAGRAPH
    return breaks


def find_punctuation(rules: TextRules, text: Tokenized) -> np.ndarray:
    """Tells for each unit whether it is one of the marks that start no entity."""
    if not rules.punctuation:
        return np.zeros_like(text.spaces)
    attached = _attached(text)
    starts_word = ~attached & np.roll(attached, -1)
    return np.isin(text.written[text.starts], code_points(rules.punctuation)) & ~starts_word


def _paragraph_starts(text: Tokenized) -> np.ndarray:
    """Where white space is units too, that around a blank line is a passage of its own."""
    points, counts = np.array(LINE_ENDS).T
    at = np.flatnonzero(np.isin(text.written, points))
    if not len(at):
        return at
    ends = text.written[at]
    in_pair = (ends == 0x0D) & (text.written.take(at + 1, mode="clip") == 0x0A)
    solid = np.flatnonzero(~text.spaces)
    following = text.starts[solid].searchsorted(at)
    lines = np.bincount(following, counts[points.searchsorted(ends)] * ~in_pair, len(solid) + 1)
    blank = np.flatnonzero(lines[1:-1] > 1)
    before, after = solid[blank], solid[blank + 1]
    borders = text.counts.cumsum()
    inside = borders.searchsorted(before, "right") == borders.searchsorted(after, "right")
    return np.append(before[inside] + 1, after[inside])


def _sentence_starts(rules: TextRules, text: Tokenized) -> np.ndarray:
    """Finds the capitals after a full stop and white space.

    To miss a sentence costs less than to cut a name, so a stop that may be a word's own is passed.
    """
    firsts, shapes = np.array(rules.shapes).T
    initials = text.written[text.starts]
    is_stop = initials == ord(".")
    at = np.flatnonzero(is_stop[:-1] & text.after_space[1:])
    shape_before, shape_after = (
        shapes[firsts.searchsorted(initials[at + side], "right") - 1] for side in (-1, 1)
    )
    longest = np.array([ABBREVIATIONS.get(shape, 0) for shape in Shape])[shape_before]
    is_short = (text.ends - text.starts)[at - 1] <= longest
    goes_on = _attached(text)[at] & (is_short | is_stop[at - 1])
    return at[(shape_after == Shape.UPPER) & ~goes_on] + 1


def _attached(text: Tokenized) -> np.ndarray:
    """Tells for each unit whether it touches the one before, and neither is white space."""
    attached = ~(text.after_space | text.spaces | np.roll(text.spaces, 1))
    attached[_firsts(text)] = False
    return attached


def _firsts(text: Tokenized) -> np.ndarray:
    return (text.counts.cumsum() - text.counts)[text.counts > 0]

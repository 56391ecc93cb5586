"""Finds where paragraphs and sentences start, in core ops. `text.passages` is its twin."""

from typing import NamedTuple

import tensorflow as tf

from tfmtmd.network.lookups import exact_lookup, floor_lookup
from tfmtmd.text.passages import ABBREVIATIONS, LINE_ENDS, Break
from tfmtmd.text.rules import Shape, TextRules


class Outline(NamedTuple):
    """What the rules see of a batch of texts. All but `points` have an entry a unit."""

    points: tf.Tensor  # The code points of all texts, as they were written.
    firsts: tf.Tensor  # Where it starts among them.
    lengths: tf.Tensor
    rows: tf.Tensor  # Its text.
    spaces: tf.Tensor  # Whether it is white space.


def find_breaks(rules: TextRules, text: Outline) -> tf.Tensor:
    """Returns the `Break` before each unit. The start of a text counts as a paragraph's."""
    paragraphs, others = _text_starts(text), tf.zeros_like(text.rows)
    if rules.breaks != "none":
        paragraphs |= _paragraph_starts(text)
    if rules.breaks == "sentences":
        others = tf.where(_sentence_starts(rules, text), int(Break.SENTENCE), 0)
    return tf.where(paragraphs, int(Break.PARAGRAPH), others)


def find_punctuation(rules: TextRules, text: Outline) -> tf.Tensor:
    """Tells for each unit whether it is one of the marks that start no entity."""
    if not rules.punctuation:
        return tf.zeros_like(text.spaces)
    marks, attached = sorted((ord(mark), 1) for mark in rules.punctuation), _attached(text)
    is_mark = exact_lookup(marks, tf.gather(text.points, text.firsts), default=0) > 0
    return is_mark & (attached | ~_next(attached))


def _paragraph_starts(text: Outline) -> tf.Tensor:
    in_pair = tf.equal(text.points, 0x0D) & tf.equal(_next(text.points), 0x0A)
    lines = tf.cumsum(tf.where(in_pair, 0, exact_lookup(LINE_ENDS, text.points, default=0)))
    solid = tf.where(~text.spaces)[:, 0]
    lines, rows = tf.gather(lines, tf.gather(text.firsts, solid)), tf.gather(text.rows, solid)
    blank = tf.where((lines[1:] - lines[:-1] > 1) & tf.equal(rows[1:], rows[:-1]))[:, 0]
    starts = tf.concat([tf.gather(solid, blank) + 1, tf.gather(solid, blank + 1)], axis=0)
    return tf.math.unsorted_segment_sum(tf.ones_like(starts), starts, tf.size(text.rows)) > 0


def _sentence_starts(rules: TextRules, text: Outline) -> tf.Tensor:
    initials, attached = tf.gather(text.points, text.firsts), _attached(text)
    shapes, is_stop = floor_lookup(rules.shapes, initials)[1], tf.equal(initials, ord("."))
    is_short = text.lengths <= tf.gather([ABBREVIATIONS.get(shape, 0) for shape in Shape], shapes)
    ends = is_stop & ~(attached & _last(is_short | is_stop))
    return _last(ends) & ~attached & tf.equal(shapes, int(Shape.UPPER))


def _attached(text: Outline) -> tf.Tensor:
    touches = tf.equal(text.firsts, _last(text.firsts + text.lengths))
    return touches & ~(text.spaces | _last(text.spaces) | _text_starts(text))


def _text_starts(text: Outline) -> tf.Tensor:
    return text.rows > tf.concat([[-1], text.rows], axis=0)[:-1]


def _last(values: tf.Tensor) -> tf.Tensor:
    return tf.roll(values, 1, axis=0)


def _next(values: tf.Tensor) -> tf.Tensor:
    return tf.roll(values, -1, axis=0)

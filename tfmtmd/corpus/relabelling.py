"""Rules that rename or drop labels, written `OLD:NEW,OLD:NEW`."""

import dataclasses
import functools
import re
import urllib.parse
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.text.spaces import trimmed
from tfmtmd.text.spans import UNKNOWN, Sentence, Span, Unknown, shared_span

_OUTSIDE = "O"
_WIDE_UNKNOWN = "\uff1f"  # What a Chinese keyboard types for a question mark.
_RESERVED = re.compile(rf"[%,:=*?]|^\s|\s$|^[O{_WIDE_UNKNOWN}]$")


def escape(label: str) -> str:
    """Spells a label so that a rule takes it literally."""
    return _RESERVED.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), label)


def is_number(label: str) -> bool:
    return label.removeprefix("-").isdecimal()


class Rule(NamedTuple):
    """The two sides of a rule, as they are written."""

    old: str
    new: str

    @property
    def label(self) -> str | None:
        """What it gives a span; None drops the span, or leaves it unknown."""
        return None if self.new in (_OUTSIDE, UNKNOWN) else urllib.parse.unquote(self.new)

    def fits(self, label: str) -> bool:
        pieces = (re.escape(urllib.parse.unquote(piece)) for piece in self.old.split("*"))
        return bool(re.fullmatch(".*".join(pieces), label, re.DOTALL))

    def __str__(self) -> str:
        return f"{self.old}:{self.new}"


@dataclasses.dataclass(frozen=True)
class Relabelling:
    """Each label follows the first rule that fits it, and stays as it is if none does."""

    rules: tuple[Rule, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Relabelling":
        rules: list[Rule] = []
        for rule in map(_parse_rule, text.split(",")):
            # An escaped * stands for itself, and so hides no later wildcard.
            widest = urllib.parse.unquote(rule.old.replace("*", "\0"))
            rivals = [other for other in rules if rule.old != UNKNOWN or other.old == UNKNOWN]
            if earlier := next((other for other in rivals if other.fits(widest)), None):
                raise UserError(
                    f"relabel: {rule} would never apply, since {earlier} comes first. "
                    "Move it forward, or remove it."
                )
            rules.append(rule)
        return cls(tuple(rules))

    @property
    def tag_names(self) -> dict[str, str]:
        """What the rules for numbers call each, in a file that has numbers for tags."""
        return {rule.old: rule.label or rule.new for rule in self.rules if is_number(rule.old)}

    def rule_for(self, label: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.fits(label)), None)

    def rename(self, label: str) -> str | None:
        """Returns what becomes of a label; None if it is dropped."""
        rule = self.rule_for(label)
        return rule.label if rule else label

    def forgets(self, label: str) -> bool:
        """Tells whether the spans of a label become unknown."""
        rule = self.rule_for(label)
        return rule is not None and rule.new == UNKNOWN

    @property
    def rule_for_unknown(self) -> Rule | None:
        """The rule for what a file marks unknown. Only a bare `?` names that; `*` does not."""
        return next((rule for rule in self.rules if rule.old == UNKNOWN), None)

    def apply(self, sentences: Iterable[Sentence]) -> list[Sentence]:
        """Spans keep their edges, so neighbours that get one label stay two."""
        rename, forgets = functools.cache(self.rename), functools.cache(self.forgets)
        rule = self.rule_for_unknown

        def relabelled(sentence: Sentence) -> Sentence:
            spans = [shared_span(a, b, new) for a, b, old in sentence.spans if (new := rename(old))]
            unknown = [Unknown(a, b) for a, b, old in sentence.spans if forgets(old)]
            if rule is None or rule.new == UNKNOWN:
                unknown = sorted([*unknown, *sentence.unknown])
            elif rule.label:
                spans = sorted([*spans, *_labelled(sentence, rule.label)])
            return dataclasses.replace(sentence, spans=tuple(spans), unknown=tuple(unknown))

        return list(map(relabelled, sentences))

    def followed_by(self, changes: Mapping[str, str], found: Collection[str]) -> "Relabelling":
        """Returns the rules that do to the labels `found` what these do, and then the `changes`."""
        kept = [
            Rule(rule.old, escape(changes[rule.label]))
            if rule.label and rule.label in changes
            else rule
            for rule in self.rules
        ]
        untouched = [old for old in changes if old in found and not self.rule_for(old)]
        return Relabelling((*kept, *(Rule(escape(old), escape(changes[old])) for old in untouched)))

    def __str__(self) -> str:
        return ",".join(map(str, self.rules))


def _labelled(sentence: Sentence, label: str) -> Iterator[Span]:
    """Makes spans of the unknown stretches, without white space at their edges."""
    for start, end, *_ in sentence.unknown:
        if sentence.text[start:end].strip():
            yield Span(*trimmed(sentence.text, start, end), label)


def _parse_rule(text: str) -> Rule:
    sides = [side.strip() for side in text.split(":")]
    if len(sides) != 2 or not all(sides):
        raise UserError(
            f"relabel: {text!r} is not OLD:NEW, as in relabel=PERSON:PER,DATE:O, where O drops a "
            "label. Within a label, write : as %3A and a comma as %2C."
        )
    rule = Rule(*sides)
    if "*" in rule.new:
        raise UserError(
            f"relabel: {rule.new!r} is not a new label. If it is meant as one, "
            f"write {escape(rule.new)}."
        )
    if rule.new == _WIDE_UNKNOWN:
        raise UserError(
            f"relabel: {rule} has a full-width question mark. Write {UNKNOWN} for unknown, or "
            f"{escape(rule.new)} for that label."
        )
    if rule.label and not (rule.label.isprintable() and rule.label == rule.label.strip()):
        raise UserError(f"relabel: {rule.label!r} has invisible characters. Remove them.")
    return rule

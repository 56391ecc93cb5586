"""Applies a dataset's `relabel=` to each file or builder that is read, and says what that did."""

import collections
import difflib
import logging
import urllib.parse
from collections.abc import Collection

from tfmtmd.corpus.relabelling import Relabelling, Rule, escape
from tfmtmd.errors import UserError
from tfmtmd.text.spans import UNKNOWN, WORD, Sentence

_log = logging.getLogger(__name__)


class Relabeller:
    """Keeps count over the sources of one dataset. One that `labels_texts` loses a dropped text.

    In a run that `has_teacher`, a rule may fit none of them until `check` has the teacher's labels.

    Attributes:
        found: By source, how many spans of each label it had before any rule.
        warnings: All that it has warned of.
    """

    def __init__(
        self, name: str, relabelling: Relabelling, labels_texts: bool, has_teacher: bool = False
    ) -> None:
        self._has_teacher = has_teacher
        self._name, self._relabelling, self._labels_texts = name, relabelling, labels_texts
        self._unknown_stretches: dict[str, int] = {}
        self._fitted: set[Rule] = set()
        self.found: dict[str, collections.Counter[str]] = {}
        self.warnings: list[str] = []

    @property
    def labels(self) -> set[str]:
        """Those found so far, before any rule."""
        return set().union(*self.found.values())

    def apply(
        self, source: str, sentences: list[Sentence], *, as_tags: Collection[str], is_last: bool
    ) -> list[Sentence]:
        """Relabels one source.

        Args:
            source: Its name in messages.
            sentences: All of it.
            as_tags: What its reader has turned into tags already, such as numbers.
            is_last: Whether no source is left in which a rule could still find its label.
        """
        found = collections.Counter(span.label for each in sentences for span in each.spans)
        self.found[source] = found
        self._unknown_stretches[source] = unknown = sum(len(each.unknown) for each in sentences)
        rules = self._relabelling.rules
        idle = [
            rule
            for rule in rules
            if not any(map(rule.fits, [*found, *as_tags]))
            if not (unknown and rule.old == UNKNOWN)
        ]
        self._fitted |= set(rules) - set(idle)
        idle = [] if self._has_teacher else idle
        if is_last and (useless := [rule for rule in idle if rule not in self._fitted]):
            raise self._unknown(useless[0], self.labels)
        if changes := self.changes(source):
            _log.info("%s: %s", self._name, changes)
        if idle:
            names = ", ".join(rule.old for rule in idle)
            self._warn(f"{source} has no span for {len(idle)} of {len(rules)} rules: {names}.")
        relabelled = self._relabelling.apply(sentences)
        if self._labels_texts:
            return [text for text in relabelled if text.spans]
        self._check_tiling(source, sentences, relabelled)
        return relabelled

    def check(self, teachers: Collection[str]) -> None:
        """Refuses a rule that fits neither any source nor any of the `teachers` labels."""
        for rule in self._relabelling.rules:
            if rule not in self._fitted and not any(map(rule.fits, teachers)):
                raise self._unknown(rule, self.labels.union(teachers))

    def changes(self, source: str) -> str:
        """Counts in a sentence the spans of a source that were changed; empty if none was."""
        counts = [
            f"{times:,} {old} {_fate(self._relabelling.rule_for(old))}"
            for old, times in sorted(self.found.get(source, {}).items())
            if self._relabelling.rename(old) != old
        ]
        rule = self._relabelling.rule_for_unknown
        if rule and (times := self._unknown_stretches.get(source)):
            counts.append(f"{times:,} unknown {_fate(rule)}")
        return f"{source} is relabelled: {', '.join(counts)}." if counts else ""

    def _check_tiling(self, source: str, before: list[Sentence], after: list[Sentence]) -> None:
        if not all(sentence.is_tiled for sentence in before):
            return
        if broken := sum(not sentence.is_tiled for sentence in after):
            self._warn(
                f"Labels covered all of {source}, and relabel= leaves text without one in "
                f"{broken:,} of {len(after):,} sentences. A tagger that learns from such text may "
                "leave gaps too, in every domain of the task."
            )
        elif WORD in self.found[source] and (new := self._relabelling.rename(WORD)) != WORD:
            self._warn(f"{source} is no segmentation any more, since {WORD} becomes {new}.")

    def _warn(self, message: str) -> None:
        if message not in self.warnings:  # One file may serve as two splits.
            self.warnings.append(message)
            _log.warning("%s: %s", self._name, message)

    def _unknown(self, rule: Rule, labels: set[str]) -> UserError:
        near = _nearest(urllib.parse.unquote(rule.old), labels)
        return UserError(
            f"{self._name} has no label for the rule {rule} of relabel=."
            + (f" Did you mean {escape(near)!r}?" if near else "")
            + f" Its labels are: {', '.join(map(escape, sorted(labels))) or 'none'}."
        )


def _fate(rule: Rule | None) -> str:
    if rule and rule.new == UNKNOWN:
        return "to unknown"
    return f"to {rule.label}" if rule and rule.label else "dropped"


def _nearest(name: str, labels: Collection[str]) -> str | None:
    folded = {label.casefold(): label for label in sorted(labels)}
    near = difflib.get_close_matches(name.casefold(), folded, n=1)
    return folded[near[0]] if near else None

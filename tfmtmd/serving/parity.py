"""Compares an export's answers with those of the checkpoint's `Tagger`."""

import itertools
import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfmtmd.dictionary.tables import Dictionary
from tfmtmd.model.stored import StoredModel
from tfmtmd.serving.records import Arrays, Call
from tfmtmd.tagging.decoder import Decoder
from tfmtmd.tagging.network import Network
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.results import TaggedSpan
from tfmtmd.tagging.tagger import Tagger
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import tokenize
from tfmtmd.text.windows import Windows

_log = logging.getLogger(__name__)

# Far above what rounding does to a score, and far below what a fault does.
_TOLERANCE = 1e-3
_NUDGES = 4
_COLUMNS = {
    "start": (np.int32, -1),
    "end": (np.int32, -1),
    "label": (object, b""),
    "score": (np.float32, 0),
}


class ScoredSpan(NamedTuple):
    start: int
    end: int
    label: str
    score: float


class Reference:
    """What a model should answer.

    Args:
        model: The checkpoint.
        tolerance: How far apart two scores of one span may be.
        dictionary: The one that was built in.
    """

    def __init__(
        self,
        model: StoredModel,
        tolerance: float = _TOLERANCE,
        dictionary: Dictionary | None = None,
    ) -> None:
        self._model, self._tolerance, self._dictionary = model, tolerance, dictionary
        self._tagger = Tagger(Predictor(model, dictionary))

    def differences(self, call: Call) -> Iterator[str]:
        """Describes whatever is wrong with an answer. Tokens must be the model's own units."""
        texts, by_tokens = _as_texts(call.inputs), "tokens" in call.inputs
        domain = call.signature.removesuffix("_tokens")
        domain = self._tagger.default_domain if domain == "serving_default" else domain
        given = [text.split() if by_tokens else text for text in texts]
        tagged = self._tagger.tag(given, domain=domain)
        for task in self._tagger.tasks:
            if faults := list(_form_faults(call.outputs, task, len(texts))):
                yield from (f"{call.signature}: {fault}" for fault in faults)
                continue
            for row, text in enumerate(texts):
                found = spans_in(call.outputs, task, row)
                wanted = [_expected(span) for span in tagged[row] if span.task == task]
                if difference := self._compare(found, wanted, text, task, domain, by_tokens):
                    yield f"{call.signature}, task {task}, text {text[:30]!r}: {difference}"

    def _compare(
        self,
        found: list[ScoredSpan],
        wanted: list[ScoredSpan],
        text: str,
        task: str,
        domain: str,
        by_tokens: bool,
    ) -> str | None:
        for ours, theirs in itertools.zip_longest(found, wanted):
            same_span = ours and theirs and ours[:3] == theirs[:3]
            if same_span and abs(ours.score - theirs.score) <= self._tolerance:
                continue
            if not same_span and self._is_tied(text, task, domain, by_tokens):
                _log.info("Two answers for %r are tied, and rounding chose differently.", text[:30])
                return None
            return f"the export gives {_show(ours)}, the checkpoint {_show(theirs)}"
        return None

    def _is_tied(self, text: str, task: str, domain: str, by_tokens: bool) -> bool:
        """Tells whether the best spans change when the tags' scores are nudged.

        Each nudge is tried in both directions, one of which favours the runner-up.
        """
        config = self._model.config
        route = config.route(task, domain)
        units = tokenize(Tokenizer(config.rules), [text])
        units = units.unbroken() if by_tokens else units
        windows = Windows(config.rules, units.by_passage().counts)
        ids = config.reader(self._model.weights)(units.by_passage())[windows.units]
        (scores,) = Network(self._model).scores(ids, windows.lengths, [route])
        decoder = Decoder(self._model, route.head, self._dictionary)
        nudges = np.random.default_rng(0).normal(0, self._tolerance, (_NUDGES, *scores.shape))
        first, *others = (
            decoder.find((scores + nudge).astype(np.float32), units, windows, probabilities=False)
            for nudge in (*nudges, *-nudges)
        )
        return any(other != first for other in others)


def spans_in(outputs: Arrays, task: str, row: int) -> list[ScoredSpan]:
    """Reads one row of an answer."""
    count = outputs[f"{task}_count"][row]
    columns = (outputs[f"{task}_{name}"][row, :count].tolist() for name in _COLUMNS)
    return [
        ScoredSpan(start, end, label.decode(), score)
        for start, end, label, score in zip(*columns, strict=True)
    ]


def _as_texts(inputs: Arrays) -> list[str]:
    if "text" in inputs:
        return [text.decode(errors="replace") for text in inputs["text"]]
    return [b" ".join(row).decode() for row in inputs["tokens"]]


def _expected(span: TaggedSpan) -> ScoredSpan:
    return ScoredSpan(span.start, span.end, span.label, span.score or 0)


def _form_faults(outputs: Arrays, task: str, batch: int) -> Iterator[str]:
    """Describes what would break REST rows, JSON or a server's batching."""
    counts = outputs[f"{task}_count"]
    if counts.dtype != np.int32 or counts.shape != (batch,):
        yield f"{task}_count is {counts.dtype} {counts.shape}, not int32 ({batch},)"
        return
    padded = np.arange(counts.max(initial=1)) >= counts[:, None]
    for name, (dtype, padding) in _COLUMNS.items():
        output, key = outputs[f"{task}_{name}"], f"{task}_{name}"
        if output.dtype != dtype or output.shape != padded.shape:
            yield f"{key} is {output.dtype} {output.shape}, not {np.dtype(dtype)} {padded.shape}"
        elif (output[padded] != padding).any():
            yield f"{key} is not padded with {padding!r}"
        elif name == "score" and not np.isfinite(output).all():
            yield f"{key} is not finite"


def _show(span: ScoredSpan | None) -> str:
    return f"{span.label} [{span.start}, {span.end}) at {span.score:.4f}" if span else "no more"

"""Requests made of a model's own vocabulary: those that warm a server up, and those that test."""

import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.model.stored import StoredModel
from tfmtmd.serving.graph.backends import bucket_lengths
from tfmtmd.serving.records import Call
from tfmtmd.text.tokenizer import Tokenizer

_PIECES_OF_A_KIND = 300
# A server refuses a version with more. It takes over a hundred domains to get there.
_MOST_WARMUP_REQUESTS = 1000
# What any vocabulary may lack: other cases, widths and scripts.
_STRANGERS = ("Zq", "７", "ǅ", "-", "😀", "𠀀")
_EDGE_CASES = (
    *(text.encode() for text in ("", " ", "\0", " a\tb\r\n", "\ufeffÉ\u0301\u3000\U0010ffff")),
    b"Zq met J. Zq. Then e.g. Zq, again .\nZq\r\n \r\nZq .NET\n\n",
    *(b"\xff", b"a\xe4\xb8b", b"\xed\xa0\x80", b"\xf0\x9f\x98"),
)


class SampleRequests:
    """Gives the same requests for the same model, and the same `phrases` of its dictionary."""

    def __init__(self, model: StoredModel, phrases: Sequence[str] = ()) -> None:
        self._phrases = phrases
        self._config = config = model.config
        self._chance = random.Random(0)
        self._tokenizer = Tokenizer(config.rules)
        self._gap = " " if config.rules.unit == "word" else ""
        self._lengths = [*bucket_lengths(config.rules.window), 2 * config.rules.window]
        self._pieces = [*_STRANGERS, *phrases]
        for each in config.inputs:
            known = each.samples(model.weights_of(each), _PIECES_OF_A_KIND)
            self._pieces += map(self._gap.join, known)

    def warmup(self) -> list[Call]:
        """Returns a request for every signature at every length that has a function of its own.

        A server batches these too, so none is empty and none is large.
        """
        batches = ([self._units(length), self._units(length // 2)] for length in self._lengths)
        calls = [call for rows in batches for call in self._to_every_signature(rows)]
        return calls[:_MOST_WARMUP_REQUESTS]

    def trials(self) -> list[Call]:
        """Returns requests with many short texts, with odd ones, and with nothing to find."""
        calls = list(self._to_every_signature([self._units(length) for length in range(24)]))
        if self._phrases:
            calls += self._to_every_signature(list(map(self._cut, self._phrases)))
        for texts in (_EDGE_CASES, [b""], []):
            calls.append(Call("serving_default", {"text": np.array(texts, object)}))
        if self._gap:
            signature = f"{self._config.default_domain}_tokens"
            calls.append(Call(signature, {"tokens": np.empty((2, 0), object)}))
        return calls

    def _to_every_signature(self, rows: Sequence[list[bytes]]) -> Iterator[Call]:
        texts = np.array([self._gap.encode().join(row) for row in rows], object)
        for name in ("serving_default", *self._config.domains):
            yield Call(name, {"text": texts})
        if self._gap:
            tokens = np.array(list(itertools.zip_longest(*rows, fillvalue=b"")), object).T
            for domain in self._config.domains:
                yield Call(f"{domain}_tokens", {"tokens": tokens})

    def _units(self, count: int) -> list[bytes]:
        return self._cut(self._gap.join(self._chance.choices(self._pieces, k=count)))[:count]

    def _cut(self, text: str) -> list[bytes]:
        edges = zip(*self._tokenizer.tokenize([text]).offsets(), strict=True)
        return [text[start:end].encode(errors="replace") for start, end in edges]

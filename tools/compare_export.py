"""Exports a model for every target, and compares each with `Tagger` on the Weibo and PKU tests.

python tools/compare_export.py MODEL_DIR MANUAL_DIR
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tfmtmd import Tagger
from tfmtmd.serving.graph.backends import BACKENDS
from tfmtmd.serving.parity import spans_in
from tfmtmd.serving.records import Call
from tfmtmd.serving.replay import Servable
from tfmtmd.serving.saved_model import export
from tfmtmd.training.prepare.builders import BuiltCorpus

_TEXTS_PER_REQUEST = 256


def main(model_dir: str, manual_dir: str) -> None:
    corpora = (BuiltCorpus(name, manual_dir, None) for name in ("weibo_ner", "sighan2005/pku"))
    texts = [sentence.text for corpus in corpora for sentence in corpus.read("test")]
    tagger = Tagger.load(model_dir, precision="float32")
    for target in BACKENDS:
        with tempfile.TemporaryDirectory() as folder:
            servable = Servable(Path(export(model_dir, folder, target)))
        spans, unlike, gaps = 0, 0, [0.0]
        for domain in tagger.domains:
            for first in range(0, len(texts), _TEXTS_PER_REQUEST):
                batch = texts[first : first + _TEXTS_PER_REQUEST]
                encoded = np.array([text.encode() for text in batch], object)
                outputs = servable.answer(Call(domain, {"text": encoded})).outputs
                for row, tagged in enumerate(tagger.tag(batch, domain=domain)):
                    found = [s for task in tagger.tasks for s in spans_in(outputs, task, row)]
                    spans += len(tagged)
                    if [s[:3] for s in found] == [(s.start, s.end, s.label) for s in tagged]:
                        gaps += (
                            abs(a.score - (b.score or 0))
                            for a, b in zip(found, tagged, strict=True)
                        )
                    else:
                        unlike += 1
        print(
            f"{target}: {len(texts)} texts, {len(tagger.domains)} domains, {spans} spans; "
            f"{unlike} answers differ; scores at most {max(gaps):.1e} apart",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

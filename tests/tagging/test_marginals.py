import collections

import pytest

from tests import support
from tfmtmd.tagging.predictor import Predictor


@pytest.mark.parametrize("unit", ["char", "word"])
def test_a_spans_marginal_is_the_sum_over_all_readings_that_have_it(unit):
    model, texts = support.random_model(unit), ["ab c", "", "中", "a b,c"]
    best, likely = Predictor(model).marginals(texts, model.config.route("ner"), 0.02)
    found = likely.by_text(list(zip(*likely[1:], strict=True)))
    tagger = support.tagger_of(model)
    for spans, readings in zip(found, tagger.n_best(texts, "ner", n=1000), strict=True):
        summed = collections.Counter()
        for reading in readings:
            summed.update({(s.start, s.end, s.label): reading.score for s in reading.spans})
        wanted = {span: total for span, total in summed.items() if total >= 0.02}
        assert {span[:3]: span[3] for span in spans} == pytest.approx(wanted, abs=1e-4)
    assert best.counts == list(map(len, tagger.tag(texts, "ner")))
    assert sum(likely.counts) > sum(best.counts) > 0

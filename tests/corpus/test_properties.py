"""Seeded properties of the readers, the tag schemes and offsets."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus import writers
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.corpus.formats.table import join_tokens
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence, Span

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)

LABELS = st.sampled_from(["PER", "cell_line", "地名", "B-side"])
LETTERS = st.sampled_from("aO1中😀\"',;/_|#\\[{") | st.characters(
    categories=["L", "M", "N", "P", "S"]
)
WORDS = st.text(LETTERS, min_size=1, max_size=4)
GAPS = st.text(" \n\r\t\u3000\x85\u2028", max_size=2)


@st.composite
def spans_over(draw, size):
    edges = sorted(draw(st.sets(st.integers(0, size))) | {0, size})
    return [Span(*pair, draw(LABELS)) for pair in itertools.pairwise(edges) if draw(st.booleans())]


@st.composite
def free_sentences(draw):
    """Any text, with spans that neither start nor end with white space."""
    text, edges = draw(GAPS), []
    for word in draw(st.lists(WORDS, min_size=1, max_size=5)):
        edges.append((len(text), len(text + word)))
        text += word + draw(GAPS)
    spans = draw(spans_over(len(edges)))
    return Sentence(text, tuple(Span(edges[a][0], edges[b - 1][1], x) for a, b, x in spans))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data"


@seeded
@given(st.lists(free_sentences(), min_size=1, max_size=3))
def test_any_text_with_offsets_reads_back(path, drawn):
    sentences = [Sentence("a", (Span(0, 1, "X"),)), *drawn]
    for name, write in writers.WITH_OFFSETS.items():
        path.write_bytes(write(sentences).encode())
        assert formats.read_file(path, format="doccano" if "doccano" in name else None) == sentences


@seeded
@given(st.lists(WORDS, min_size=1, max_size=8), st.data())
def test_any_tokens_read_back(path, tokens, data):
    tokens = ["Ask", "Edvard", "Munch", "about", "it", *tokens]
    spans = [Span(a + 5, b + 5, x) for a, b, x in data.draw(spans_over(len(tokens) - 5))]
    first = join_tokens(["We", "met", "Ada", "there"], [Span(2, 3, "PER")], characters=False)
    sentences = [first, join_tokens(tokens, [Span(1, 3, "PER"), *spans], characters=False)]
    for name, write in (writers.WITH_TAGS | writers.BINARY).items():
        if name != "word_tag":
            path.write_bytes(writers.as_bytes(write(sentences)))
            assert formats.read_file(path, **writers.CHOICES.get(name, {})) == sentences, name
    untokenised = [Sentence(each.text, each.spans) for each in sentences]
    for name, write in (writers.ON_ONE_LINE | {"spacy": writers.docbin}).items():
        if name not in ("boson", "yedda") or not {*"{}[]"} & {*sentences[1].text}:
            path.write_bytes(writers.as_bytes(write(sentences)))
            assert formats.read_file(path) == untokenised, name


@seeded
@given(spans_over(8), st.sampled_from(["BIIB", "BIES", "BILU", "BMES", "IIEE"]), st.booleans())
def test_every_scheme_is_recognised_and_read_without_repairs(spans, roles, suffixed):
    spans = [span._replace(label=span.label.removeprefix("B-")) for span in spans]
    tags = ["O"] * 8
    for start, end, label in spans:
        own = roles[3] if end - start == 1 else roles[0] + roles[1] * (end - start - 2) + roles[2]
        tags[start:end] = [f"{label}-{role}" if suffixed else f"{role}-{label}" for role in own]
    assert schemes.tags_to_spans(tags, schemes.detect_scheme([tags])) == (spans, [])


@seeded
@given(st.lists(st.sampled_from(["O", *(f"{r}-{x}" for r in "BIES" for x in "XY")])))
def test_any_tags_give_spans_that_cover_all_but_o(tags):
    spans, _ = schemes.tags_to_spans(tags, schemes.detect_scheme([tags]))
    covered = [(at, label) for start, end, label in spans for at in range(start, end)]
    assert covered == [(at, tag[2:]) for at, tag in enumerate(tags) if tag != "O"]


@seeded
@given(free_sentences(), st.data())
def test_every_span_is_kept_or_counted(sentence, data):
    text, diagnostics = sentence.text, Diagnostics("data")
    pairs = data.draw(st.lists(st.lists(st.integers(0, len(text)), min_size=2, max_size=2)))
    marks = [Mark((tuple(sorted(pair)),), str(n), "line 1") for n, pair in enumerate(pairs)]
    settled = offsets.settle(Marked(text, marks, 1, "line 1"), diagnostics)
    lost = sum(tally.times for n, tally in diagnostics.notices.items() if n != Notice.PADDED)
    assert len(settled.spans) + lost == len(marks)
    assert all(a.end <= b.start for a, b in itertools.pairwise(settled.spans))
    for span, mention in zip(settled.spans, settled.mentions(), strict=True):
        assert mention == text[slice(*sorted(pairs[int(span.label)]))].strip()


@seeded
@given(free_sentences())
def test_quoted_spans_are_found_though_they_count_utf16(path, sentence):
    spans = [
        region | {key: writers.utf16(sentence, region[key]) for key in ("start", "end")}
        for region in writers.regions(sentence)
    ]
    path.write_text(json.dumps({"text": sentence.text, "label": spans}))
    assert formats.read_file(path)[0].mentions() == sentence.mentions()


@seeded
@given(free_sentences())
def test_spans_survive_a_change_of_white_space(sentence):
    squeezed = offsets.respaced(sentence, "".join(sentence.text.split()))
    assert offsets.respaced(squeezed, sentence.text) == sentence

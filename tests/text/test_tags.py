import itertools

import pytest

from tfmtmd.text.schemes import Scheme, detect_scheme, tags_to_spans
from tfmtmd.text.tagset import Tagset

TWO = [(0, 3, "X"), (3, 4, "X")]


@pytest.mark.parametrize(
    ("tags", "scheme", "spans"),
    [
        ("B-X I-X I-X B-X O", Scheme.BIO, TWO),
        ("b_X i_X i_X b_X o", Scheme.BIO, TWO),
        ("X-B X-I X-I X-B O", Scheme.BIO, TWO),
        ("I-X I-X I-X B-X O", Scheme.IOB1, TWO),
        ("I-X I-X E-X E-X O", Scheme.IOE, TWO),
        ("B-X I-X E-X S-X O", Scheme.BIOES, TWO),
        ("B-X I-X L-X U-X O", Scheme.BIOES, TWO),
        ("B-X M-X E-X S-X O", Scheme.BIOES, TWO),
        ("B M E S", Scheme.BIOES, [(0, 3, "word"), (3, 4, "word")]),
        ("B I O", Scheme.BIO, [(0, 2, "word")]),
        ("B-creative-work I-creative-work", Scheme.BIO, [(0, 2, "creative-work")]),
        ("O PERSON PERSON O O", Scheme.IO, [(1, 3, "PERSON")]),
        ("PER PER O", Scheme.IO, [(0, 2, "PER")]),
        ("NN NN M", Scheme.PLAIN, [(0, 1, "NN"), (1, 2, "NN"), (2, 3, "M")]),
    ],
)
def test_schemes_are_recognised_and_read(tags, scheme, spans):
    assert detect_scheme([tags.split()]) is scheme
    assert tags_to_spans(tags.split(), scheme) == (spans, [])


@pytest.mark.parametrize(
    "tagset", [Tagset(("X", "Y-Z")), Tagset(("X", "Y"), tiles=True), Tagset(("word",), tiles=True)]
)
def test_a_tag_sequence_is_legal_exactly_if_it_encodes_its_spans(tagset):
    starts, moves, ends = tagset.legal_starts(), tagset.legal_transitions(), tagset.legal_ends()
    for length in (1, 2, 3):
        for tags in itertools.product(range(len(tagset.names)), repeat=length):
            spans, _ = tags_to_spans([tagset.names[tag] for tag in tags], Scheme.BIOES)
            legal = starts[tags[0]] and ends[tags[-1]]
            legal = legal and all(moves[move] for move in itertools.pairwise(tags))
            assert legal == (tuple(tagset.encode(spans, length)) == tags)

import pytest

from tfmtmd_datasets.ace2005.documents import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "it rained.| did it?| yes!",
        'She said "go."| (He went.)|\nThe end',
        "mr. okoro of the u.s. navy met j. lind of Tarn Inc. today.| it cost 3.5 million.",
        "she left AT&T.| he left AT&amp;T.| both did",
        "a headline|\n \na hard-wrapped\nline",
        "it isn't.| that was first.| wait...| see example.org",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", "")
    found = [text[start:end] for start, end in split_sentences(text, 0, len(text))]
    assert found == [sentence.strip() for sentence in marked.split("|")]


def test_only_the_given_stretch_is_cut():
    assert list(split_sentences("no. one. two  three", 3, 14)) == [(4, 8), (9, 12)]
    assert list(split_sentences("a \n\n b", 1, 5)) == []

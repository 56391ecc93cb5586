"""What a teacher is given to label, and what becomes of its labels."""

import itertools
import random
import tracemalloc

import pytest

from tfmtmd import UserError
from tfmtmd.corpus.overlap import HeldOut
from tfmtmd.corpus.pseudo_labels import LabelMap, PseudoLabels
from tfmtmd.corpus.raw.selection import select
from tfmtmd.corpus.relabelling import Relabelling
from tfmtmd.text.spans import Sentence, Span, Unknown

DOMAIN = ["The band released the album and a single.", "Her album won an award for the song."]
LONG = (
    "The band 's second album , Blue Moon , was released in 1954 and won an award in both Leeds "
    "and Geneva that same year ."
)


def noise(count):
    chance = random.Random(0)
    for _ in range(count):
        yield "The " + " ".join(f"w{chance.randrange(10**6)}" for _ in range(9))


def test_sentences_like_the_domain_come_first_and_once():
    alike = ["The band won an award for a song.", "THE BAND won an award, for a song!"]
    last = "A single from the album w1 w2 w3."
    sentences, total = select(itertools.chain(alike, noise(5000), [last, "?!"]), DOMAIN, 100)
    assert (sentences[:2], total) == ([alike[0], last], 5004)
    assert 100 <= sum(len(each.split()) for each in sentences) < 110


def test_without_a_domain_the_sample_is_even_and_always_the_same():
    texts = list(noise(6000))
    sample = select(iter(texts), [], 2000).sentences
    assert sample == select(reversed(texts), [], 2000).sentences
    assert sum(map(texts.index, sample)) / len(sample) == pytest.approx(3000, rel=0.15)


def test_memory_does_not_grow_with_the_text():
    def peak(count):
        tracemalloc.start()
        select(noise(count), DOMAIN, 1000)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(16_000) < 1.2 * peak(4000)


@pytest.mark.parametrize(
    ("raw", "repeats"),
    [
        (LONG.replace(" ,", ",").replace(" '", "'"), True),
        (f"A {LONG[4:-2].upper()} (sic).", True),
        ("As we heard, Edith Varley moved to Geneva in May, alone.", True),
        ("转发：我们 今天 去 北京 看 朋友 ２０１４", True),
        ("It rained!", True),
        ("It rained all day.", False),
        ("The band's second album, Blue Moon, flopped.", False),
    ],
)
def test_raw_text_that_repeats_a_sentence_is_found_however_it_is_tokenised(raw, repeats):
    held = [LONG, "Edith Varley moved to Geneva", "我们今天去北京看朋友2014", "It rained ."]
    assert HeldOut(held).occurs_in(raw) == repeats


def test_each_sentence_of_a_held_out_post_counts():
    first, second = "我们今天去北京看朋友，" * 4 + "好。", "明天上海很可能下雨了，" * 4 + "是吧。"
    assert HeldOut([first + second]).occurs_in(second)


def test_a_teachers_label_is_kept_mapped_dropped_or_unknown():
    rules = Relabelling.parse("GPE:LOC,DATE:O,LOC:ORG")
    names = LabelMap.between(
        {"LOC", "GPE", "DATE", "MISC"}, {"LOC"}, {"PER", "GPE"}, rules, "ner_a"
    )
    spans = [Span(at, at + 1, label) for at, label in enumerate(["LOC", "GPE", "DATE", "MISC"])]
    assert names.sentence(Sentence("abcde", tuple(spans))) == Sentence(
        "abcde",
        (Span(0, 1, "LOC"), Span(1, 2, "LOC")),
        unknown=(Unknown(3, 4),),
        annotates=frozenset({"LOC"}),
    )
    assert not names.is_whole
    likely = [(0, 1, "LOC", 0.25), (0, 1, "GPE", 0.5), (0, 1, "DATE", 0.125)]
    assert names.marginals(likely) == [(0, 1, "LOC", 0.75)]


def test_a_dataset_without_labels_takes_the_teachers_and_one_with_others_is_told():
    names = LabelMap.between({"PER", "MISC"}, (), (), Relabelling.parse("MISC:O"), "ner_a")
    assert (names.names, names.is_whole) == ({"MISC": None, "PER": "PER"}, True)
    with pytest.raises(UserError, match="as in relabel=PER:person"):
        LabelMap.between({"PER"}, {"person"}, (), Relabelling(), "ner_a")


def test_some_labels_are_held_out_and_marginals_stay_with_their_sentences():
    sentences = [Sentence(str(number)) for number in range(60)]
    labels = PseudoLabels.split(sentences, [[(0, 1, each.text, 1.0)] for each in sentences])
    assert [each.text for each in labels.dev] == ["24", "49"]
    assert [each.text for each in labels.train] == [spans[0][2] for spans in labels.marginals]
    assert len(labels.train) == 58

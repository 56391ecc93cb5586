import math

import pytest

from tests.report.reading import parse, rows, stacks, text
from tfmtmd.report.charts import Axis
from tfmtmd.report.page import page
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.spans import score
from tfmtmd.text.spans import Sentence, Span


def outcome(gold, found, baseline=None):
    weighed = [{Span(*span): 0.75 for span in spans} for spans in found]
    return Outcome(score(gold, weighed), weighed, baseline and outcome(gold, baseline))


def report(*args):
    return parse(page("run", {}, {"data": outcome(*args)}))


def sentence(words, *spans):
    return Sentence(words, tuple(Span(*span) for span in spans))


def test_each_kind_of_error_is_counted_and_shown_in_its_text():
    gold = sentence("李白杜甫去长安和洛阳", (0, 2, "人"), (2, 4, "人"), (5, 7, "地"), (8, 10, "地"))
    body = report([gold], [[(0, 2, "人"), (2, 4, "地"), (4, 6, "地"), (7, 8, "人")]])
    assert stacks(body) == [
        {"G": [("杜甫", "人")], "P": [("杜甫", "地 0.75")]},
        {"G": [("长安", "地")], "P": [("去长", "地 0.75")]},
        {"G": [], "P": [("和", "人 0.75")]},
        {"G": [("洛阳", "地")], "P": [("洛阳", "missed")]},
    ]
    assert rows(body, "kinds totalled") == [
        ["all", *"1111411114"],
        ["人", *"1100210012"],
        ["地", *"0011201102"],
    ]
    assert rows(body, "pairs") == [["人", "1", "1"], ["地", "0", "0"]]
    assert rows(body, "bins") == [["0.7–0.8", "4", "0.750", "0.250"]]
    assert "calibration error is 0.500." in text(body)


def test_two_models_are_shown_only_where_they_differ():
    gold = Sentence.from_words(["研究", "生命", "的", "起源"])
    model, baseline = (
        Sentence.from_words(words).spans
        for words in (["研究", "生命", "的起源"], ["研究生", "命", "的起源"])
    )
    assert [stack for stack in stacks(report([gold], [model], [baseline])) if "B" in stack] == [
        {
            "G": [("研究", ""), ("生命", "")],
            "M": [("研究", "0.75"), ("生命", "0.75")],
            "B": [("研究生", "0.75"), ("命", "0.75")],
        }
    ]


def test_a_long_line_is_cut_down_to_the_text_around_its_errors():
    gold = sentence("a" * 5000 + "X" + "b" * 5000 + "Y" + "c" * 9, (5000, 5001, "A"))
    shown = text(report([gold], [[(10_001, 10_002, "A")]]).find(".//li/p"))
    assert shown == f" … {'a' * 40}XX{'b' * 40} … {'b' * 40}YY{'c' * 9}"


@pytest.mark.parametrize(("lines", "each"), [(1, 501), (167, 3), (250, 2)])
def test_the_cap_on_errors_is_stated(lines, each):
    body = report([Sentence.from_words("a" * each)] * lines, [[]] * lines)
    assert len(stacks(body)) == 500
    assert f"{lines * each} places, in {lines} of {lines} sentence" in text(body)
    assert ("Only the first 500 places" in text(body)) == (lines * each > 500)


def test_256_labels_all_have_scores_and_the_most_confused_a_matrix():
    labels = [f"类{n:03}" for n in range(256)]
    pairs = [*zip(labels, reversed(labels), strict=True), (labels[200], labels[201])]
    gold = [sentence("a", (0, 1, wanted)) for wanted, _ in pairs]
    body = report(gold, [[(0, 1, found)] for _, found in pairs])
    for kind in ("scores totalled", "kinds totalled"):
        assert [row[0] for row in rows(body, kind)] == ["all", *labels]
    shown = [row[0] for row in rows(body, "pairs")]
    assert (len(shown), labels[201] in shown) == (20, True)
    assert "Of 256 such labels, the 20 most confused" in text(body)


@pytest.mark.parametrize("spans", [[], [(0, 1, "A")]])
def test_a_page_without_errors_or_without_spans_says_so(spans):
    shown = text(report([sentence("a", *spans)], [spans], [spans]))
    for words in ("no errors", "Both models find the same", "does not tell", "so few sentences"):
        assert words in shown
    assert ("The model found no spans" in shown) == (not spans)
    assert "nan" not in shown


@pytest.mark.parametrize(("order", "verdict"), [(1, "better"), (-1, "worse")])
def test_the_verdict_follows_the_sign_of_the_difference(order, verdict):
    gold = [sentence("a", (0, 1, "A"))] * 40
    body = report(gold, *[[s.spans for s in gold], [[]] * 40][::order])
    assert f"The model is {verdict} than the baseline" in text(body)
    assert rows(body, "differences totalled")[0][3::2] == [f"{100 * order:+.2f}", "<0.001"]


def test_the_kept_epoch_is_marked_and_a_loss_that_diverged_is_left_out():
    results = [(3.0, 50.0), (2.0, 70.0), (math.nan, 0.0)]
    epochs = [Epoch(n, {"a": loss}, {"a": f1}, f1, 1, 1) for n, (loss, f1) in enumerate(results, 1)]
    losses, scores = parse(page("run", {}, {}, {"model": epochs})).iter("svg")
    assert [text(dot) for dot in losses.iter("circle")] == [
        "a: 3.00 in epoch 1",
        "a: 2.00 in epoch 2",
    ]
    best = min(scores.iter("circle"), key=lambda dot: float(dot.get("cy")))
    assert scores.find("polyline[@class='guide']").get("points").startswith(f"{best.get('cx')},")
    assert "kept: epoch 2" in text(scores)


@pytest.mark.parametrize("values", [[], [0], [100], [0.31, 0.32], [3, 4321], [96.2, 97.5]])
def test_an_axis_encloses_its_values_in_a_few_ticks(values):
    axis = Axis.around("", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(0 <= axis.share(value) <= 1 for value in values)


def test_what_a_user_wrote_stays_text_everywhere():
    def build(word):
        gold = [sentence(word * 3, (0, len(word), word), (len(word), 2 * len(word), "other"))]
        found = [[(0, len(word), "other"), (len(word), 2 * len(word), word)]]
        outcomes = dict.fromkeys((word, "other"), outcome(gold, found, [gold[0].spans]))
        history = [Epoch(1, {word: 1}, {word: 1}, 1, 1, 1)]
        return page(word, {word: word}, outcomes, {"model": history})

    word = "</svg><script>\"'&lt;中"
    marked, plain = build(word), build("A" * len(word))
    assert "<script" not in marked
    assert [e.tag for e in parse(marked).iter()] == [e.tag for e in parse(plain).iter()]
    assert text(parse(marked)).replace(word, "A" * len(word)) == text(parse(plain))
    assert all(link.get("href").startswith("#") for link in parse(marked).iter("a"))

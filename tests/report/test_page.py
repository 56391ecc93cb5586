import math

import matplotlib
import pytest

from tests.report.reading import parse, points, rows, stacks, text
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


def history(*values):
    return [Epoch(n, each, each, 1, 1, 1) for n, each in enumerate(values, 1)]


def curves(*values):
    return parse(page("run", {}, {}, {"model": history(*values)})).findall(".//{*}svg")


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
    losses, scores = parse(page("run", {}, {}, {"model": epochs})).iterfind(".//{*}svg")
    assert list(points(losses)) == ["a: 3.00 in epoch 1", "a: 2.00 in epoch 2"]
    best, _ = min(points(scores).values(), key=lambda place: place[1])
    reference = scores.find(".//{*}g[@class='reference']/{*}path").get("d").split()
    assert float(reference[1]) == float(reference[4]) == pytest.approx(best)
    assert "kept: epoch 2" in text(scores)


@pytest.mark.parametrize("values", [[0], [100], [0.31, 0.32], [3, 4321], [96.201, 96.202]])
def test_a_chart_holds_its_points_and_counts_epochs_in_whole_numbers(values):
    chart = curves(*({"a": value} for value in values))[0]
    _, _, width, height = map(float, chart.get("viewBox").split())
    assert len(points(chart)) == len(values)
    assert all(0 < x < width and 0 < y < height for x, y in points(chart).values())
    *ticks, title = text(chart.find(".//{*}g[@class='matplotlib.axis_1']")).split()
    assert (ticks, title) == (["1", "2"][: len(values)], "epoch")


def test_a_name_is_not_read_as_mathematics_or_hidden():
    names = ["$x^$", "_private", "微博"]
    body = parse(page("run", {}, {}, {"model": history(dict.fromkeys(names, 1))}))
    assert [text(entry) for entry in body.find(".//figcaption")] == names
    assert list(points(body.find(".//{*}svg"))) == [f"{name}: 1.00 in epoch 1" for name in names]


def test_a_page_repeats_exactly_whatever_the_settings_of_matplotlib_and_leaves_them():
    arguments = "run", {}, {}, {"model": history({"a": 1}, {"a": 2})}
    plain = page(*arguments)
    with matplotlib.rc_context({"svg.fonttype": "path", "text.color": "red"}):
        before = dict.copy(matplotlib.rcParams)
        assert page(*arguments) == plain
        assert dict.copy(matplotlib.rcParams) == before
    ids = [element.get("id") for element in parse(plain).iterfind(".//*[@id]")]
    assert len(ids) == len(set(ids))


def test_what_a_user_wrote_stays_text_everywhere():
    def build(word):
        gold = [sentence(word * 3, (0, len(word), word), (len(word), 2 * len(word), "other"))]
        found = [[(0, len(word), "other"), (len(word), 2 * len(word), word)]]
        outcomes = dict.fromkeys((word, "other"), outcome(gold, found, [gold[0].spans]))
        return page(word, {word: word}, outcomes, {"model": history({word: 1})})

    word = "</svg><script>\"'&lt;中"
    marked, plain = build(word), build("A" * len(word))
    assert "<script" not in marked
    assert [e.tag for e in parse(marked).iter()] == [e.tag for e in parse(plain).iter()]
    assert text(parse(marked)).replace(word, "A" * len(word)) == text(parse(plain))
    assert all(link.get("href").startswith("#") for link in parse(marked).iter("a"))

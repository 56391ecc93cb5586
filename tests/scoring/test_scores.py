import json
import random
import subprocess
import sys

import pytest
from seqeval import metrics
from seqeval.scheme import IOB2, IOBES

from tfmtmd import UserError, evaluate
from tfmtmd.io.lines import read_lines
from tfmtmd.scoring.files import score_files


@pytest.fixture
def write(tmp_path):
    """Writes sentences of space-separated tags as a column file."""

    def write(name, *sentences):
        blocks = ("".join(f"t{i} {tag}\n" for i, tag in enumerate(s.split())) for s in sentences)
        (tmp_path / name).write_text("\n".join(blocks))
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("gold", "predicted", "strict", "scores"),
    [
        ("O B-LOC I-LOC", "O I-LOC I-LOC", False, (100, 100, 100)),
        ("O B-LOC I-LOC", "O I-LOC I-LOC", True, (0, 0, 0)),
        ("I-LOC O I-LOC", "I-LOC O B-LOC", True, (100, 100, 100)),
        ("B E S", "S S S", False, (100 / 3, 50, 40)),
        ("B-PER I-PER I-PER", "B-PER I-PER O", False, (0, 0, 0)),
        ("PER PER O O O", "PER PER PER PER PER", False, (0, 0, 0)),
        ("B-PER I-PER O B-LOC", "B-PER E-PER O S-LOC", True, (100, 100, 100)),
        ("B-X B-X B-X O", "B-X B-X B-X S-X", True, (100, 100, 100)),
        ("O O", "O O", False, (0, 0, 0)),
        ("NN VB", "NN NN", False, (50, 50, 50)),
    ],
)
def test_scores(write, gold, predicted, strict, scores):
    found = score_files(write("gold", gold), write("predicted", predicted), strict=strict).overall
    assert (found.precision, found.recall, found.f1) == pytest.approx(scores)


@pytest.mark.parametrize(("roles", "scheme"), [("BI", IOB2), ("BIES", IOBES)])
@pytest.mark.parametrize("strict", [False, True])
def test_equals_seqeval_on_random_tags(write, roles, scheme, strict):
    chance = random.Random(0)
    tags = ["O", *(f"{role}-{label}" for role in roles for label in ("A", "B-C"))]
    gold = [chance.choices(tags, k=chance.randint(1, 12)) for _ in range(300)]
    predicted = [[t if chance.random() < 0.8 else chance.choice(tags) for t in s] for s in gold]
    options = {"mode": "strict", "scheme": scheme} if strict else {}
    wanted = metrics.classification_report(gold, predicted, output_dict=True, **options)

    paths = write("gold", *map(" ".join, gold)), write("predicted", *map(" ".join, predicted))
    found = score_files(*paths, strict=strict)
    assert list(found.labels) == ["A", "B-C"]
    for name, counts in {**found.labels, "micro avg": found.overall}.items():
        shares = [counts.precision / 100, counts.recall / 100, counts.f1 / 100, counts.gold]
        assert shares == pytest.approx(list(wanted[name].values()))


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (["O O"], r"gold, line 3 has 't2', but .*predicted, line 3 has the end of a sentence"),
        (["O O O", "O"], r"has 1 sentence\(s\) and .* has 2.*predicted, line 5"),
    ],
)
def test_files_with_other_tokens_are_refused(write, predicted, message):
    with pytest.raises(UserError, match=message):
        score_files(write("gold", "O O O"), write("predicted", *predicted))


def test_segmented_files_with_other_text_are_refused(tmp_path):
    (tmp_path / "gold").write_bytes("好 的\n今天 下雨 了\n".encode())
    (tmp_path / "predicted").write_bytes("好 的\n今天 下 雪 了\n".encode())
    with pytest.raises(UserError, match=r"line 2 has '雨了' at character 4, but .* has '雪了'"):
        score_files(str(tmp_path / "gold"), str(tmp_path / "predicted"))


def test_one_file_with_both_columns_is_scored_without_tensorflow(tmp_path):
    (tmp_path / "both").write_text("Oslo NNP B-LOC B-LOC\nand CC O O\nMunch NNP B-PER B-LOC\n")
    code = (
        "import sys; from tfmtmd import evaluate; evaluate.main();"
        "assert 'tensorflow' not in sys.modules"
    )
    command = [sys.executable, "-c", code, f"--predicted={tmp_path / 'both'}", "--json"]
    score = json.loads(subprocess.check_output(command))
    assert (score["mode"], score["f1"]) == ("conlleval", 50)
    assert (score["labels"]["LOC"]["precision"], score["labels"]["PER"]["recall"]) == (50, 0)


def test_the_table_names_its_mode(write, capsys):
    paths = [f"--gold={write('gold', 'B-X B-Y')}", f"--predicted={write('predicted', 'B-X O')}"]
    assert evaluate.main([*paths, "--strict"]) == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["all", "(strict", "mode)", "100.00", "50.00", "66.67", "2", "1"],
        ["X", "100.00", "100.00", "100.00", "1", "1"],
        ["Y", "0.00", "0.00", "0.00", "1", "0"],
    ]


def test_a_chinese_label_takes_two_columns_a_character(tmp_path, capsys):
    (tmp_path / "both").write_bytes("北 B-地名 B-地名\n京 B-LOC O\n".encode())
    assert evaluate.main([f"--predicted={tmp_path / 'both'}"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "                      precision  recall      F1  gold  predicted",
        "all (conlleval mode)     100.00   50.00   66.67     2          1",
        "  LOC                      0.00    0.00    0.00     1          0",
        "  地名                   100.00  100.00  100.00     1          1",
    ]


def test_reproduces_the_published_longest_match_result_on_pku(corpora, tmp_path, capsys):
    folder = corpora / "sighan2005"
    words = set(read_lines(folder / "pku_training_words.utf8"))
    longest = max(map(len, words))

    def longest_match(text):
        while text:
            size = next((n for n in range(longest, 1, -1) if text[:n] in words), 1)
            yield text[:size]
            text = text[size:]

    lines = [" ".join(longest_match(line)) for line in read_lines(folder / "pku_test.utf8")]
    (tmp_path / "predicted").write_bytes("\n".join(lines).encode())
    flags = [f"--gold={folder}/pku_test_gold.utf8", f"--words={folder}/pku_training_words.utf8"]
    assert evaluate.main([*flags, f"--predicted={tmp_path}/predicted", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    found = [round(score[k], 1) for k in ("precision", "recall", "f1", "oov_rate", "oov_recall")]
    assert found == [84.3, 90.7, 87.4, 5.8, 6.9]

"""A user's own labelled texts, in each format and as people save them."""

import gzip
import json
import logging

import pytest

from tfmtmd.corpus import reviews
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Span

SOUP, COLD = "Good soup, café.", 'Cold.\nThey said "soon".'
EXPECTED = [(SOUP, "positive"), (COLD, "negative")]
CSV = 'text,stars\n"Good soup, café.",5\n"Cold.\nThey said ""soon"".",1\n'
OBJECTS = [{"text": text, "label": label} for text, label in EXPECTED]


@pytest.fixture
def write(tmp_path):
    def write(content, name="reviews"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


def read(path, encoding=None):
    sentences = reviews.read_file(str(path), encoding)
    assert all(s.spans == (Span(0, len(s.text), s.spans[0].label),) for s in sentences)
    return [(s.text, s.spans[0].label) for s in sentences]


def rated(*ratings):
    return "text,rating\n" + "".join(f"{rating} stars,{rating}\n" for rating in ratings)


FORMS = {
    "csv": CSV,
    "excel": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "joined": CSV.replace(",5\n", ",5\n,\n\ntext,stars\n"),
    "semicolons": f'Star Rating;Review_Text;\n4,5;{SOUP};\n1,0;Cold.<br />They said "soon".;\n',
    "label wins": f'stars|text|label\n1|{SOUP}|positive\n5|Cold.<BR>They said "soon".|negative',
    "json lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS),
    "indented json array": json.dumps(OBJECTS, indent=2) + "\n",
    "ss": f'u\t\tp\t\t9\t\t{SOUP}\nu\t\tq\t\t4\t\tCold. <sssss> They said "soon".\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(write, form):
    assert read(write(FORMS[form])) == EXPECTED


def test_a_named_encoding(write):
    assert read(write(CSV.encode("cp1252")), "cp1252") == EXPECTED


def test_quotes_in_a_file_of_tabs_may_be_plain_text(write):
    path = write('text\tlabel\n"Best\tgood\n12" of snow"\tbad\n')
    assert read(path) == [('"Best', "good"), ('12" of snow"', "bad")]


def test_an_ss_text_is_not_taken_for_a_header(write):
    assert read(write("u\t\tp\t\t5\t\ta , review , score\n")) == [
        ("a , review , score", "positive")
    ]


def test_json_values_and_half_an_emoji(write):
    path = write('{"text": "a\\ud83d", "label": 0}\n{"text": 12, "label": true}')
    assert read(path) == [("a\ufffd", "0"), ("12", "true")]


def test_a_text_may_be_longer_than_the_csv_modules_limit(write):
    assert read(write(f"text,label\n{'a' * 200_000},x")) == [("a" * 200_000, "x")]


@pytest.mark.parametrize(
    ("content", "lines"),
    [(CSV + "Fine,4\n", [2, 3, 5]), (json.dumps(OBJECTS, indent=1), [2, 6])],
)
def test_each_text_knows_its_line(write, content, lines):
    assert [s.line for s in reviews.read_file(write(content))] == lines


@pytest.mark.parametrize(("top", "negative", "positive"), [(5, 2, 2), (10, 4, 4)])
def test_middle_ratings_are_left_out_and_counted(write, caplog, top, negative, positive):
    caplog.set_level(logging.INFO, "tfmtmd")
    labels = [label for _, label in read(write(rated(*range(1, top + 1))))]
    assert labels == ["negative"] * negative + ["positive"] * positive
    assert f"{top - len(labels)} review(s) between them are left out" in caplog.text


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Our export\n\ntext,label\na,x\n", "1 line(s) above the header are left out"),
        ("text,label\na,x\n <br> ,y\n", "1 empty text(s) are left out"),
        ("text,label\na,x\nb,X\nc,x.\nd,\uff58\n", "['x', 'X', 'x.', '\uff58'] look alike"),
    ],
)
def test_warnings(write, caplog, content, warning):
    assert read(write(content))[0] == ("a", "x")
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no labelled texts"),
        ("text,label\n", "holds no labelled texts"),
        ("[]", "holds no labelled texts"),
        ("text,label\n,x\n", r"all 1 text\(s\) are empty"),
        ("Nice,5\n", "'Nice,5' is not a header"),
        ("text,label,Text\na,b,c\n", "line 1: two columns are 'text'"),
        ("text,label\na, b,x\n", "line 2: 3 cells where the header has 2"),
        ('text,label\na,x\n"b,y\nc,z\n', "line 3: the quotes of this row do not pair up"),
        ("text,label\na,x\nb\n", "line 3: no label"),
        (b"text,label\ncaf\xe9,x\n", "line 2: not valid utf-8"),
        (rated(5, "n/a"), "line 3: the rating 'n/a' is not a number"),
        (rated("inf"), "line 2: the rating 'inf' is not a number"),
        (rated(1, 0), "line 3: 0 is not a rating from 1 to 5"),
        (rated(1, 11), "line 3: 11 is not a rating from 1 to 10"),
        (rated(3, 3), "no rating is up to 2 or from 4"),
        (rated(*[1, 5] * 20, 8), "line 42: the rating is 8, but only 1 of 41 are above 5"),
        ('{"text": "a", "label": "x"}\n{"text": "b"}', "line 2: no 'label'"),
        ('{"text": "a", "label": ["x", "y"]}', "line 1: 'label' has several values"),
        ('{"text": "a"\n"label": "x"}', "line 1: .* is not a JSON object"),
        ('[{"text": "a", "label": "x"},\n3]', "line 2: '3]' is not a JSON object"),
        ('[{"text": "a", "label": "x"}', "the end of the file is not a JSON object"),
        pytest.param("[" * 100_000, "nested over 100 deep", id="deep"),
        ("u\t\tp\t\t5\t\ta\nu\tp\t1\tb\n", "line 2: .* separated by two tabs"),
    ],
)
def test_errors_name_the_cause(write, content, message):
    with pytest.raises(UserError, match=message):
        read(write(content))


def test_a_folder_spreads_its_labels_evenly(write, tmp_path, caplog):
    for name in ("a/1", "a/2", "a/3", "a/4", "b/1", "b/2", "unsup/1", "README", "a/.DS_Store"):
        write(name, name)
    assert [text for text, _ in read(tmp_path)] == ["a/1", "b/1", "a/2", "a/3", "b/2", "a/4"]
    assert all(text[0] == label for text, label in read(tmp_path))
    assert "unsup is not a label's folder" in caplog.text
    assert "README is not a label's folder" in caplog.text


def test_a_folder_above_the_splits_is_refused(write, tmp_path):
    write("Fine", "train/pos/1.txt")
    with pytest.raises(UserError, match=r"just above the labels' folders, such as .*train"):
        read(tmp_path)

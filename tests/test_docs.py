"""Runs the examples in the README and the docs, and checks their flags, links and reference.

Blocks of `sh` and `python` are run. Blocks of `console` have their flags checked, and blocks of
`py` are only compiled. The Python blocks of one page share their names.
"""

import contextlib
import importlib
import io
import json
import re
import runpy
import shlex
import sys
from unittest import mock

import pytest
from tensorflow_datasets.core import constants

import tfmtmd
from tests.conftest import ROOT
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs import INPUTS
from tfmtmd.network.encoders import LAYERS

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
SENTENCE = [("Edith Varley", "PER"), ("Kestrel Bank", "ORG"), ("Geneva", "LOC")]

# Pages whose examples use the files that another page's examples write.
NEEDS = {
    **{name: ["tutorial"] for name in ("continuing", "dictionary", "keras", "scoring")},
    **{name: ["tutorial"] for name in ("documents", "libraries", "sharing")},
    "tagging": ["tutorial", "training"],
    "other-files": ["vectors"],
}
PRINTS = {
    "README": "ORG Kestrel Bank",
    "continuing": "PARTY",
    "dictionary": "label='ORG', text='Blue Door', score=1.0",
    "documents": '{"id": "a2", "date": "2026-03-02", "body": "It rained, and nobody came."',
    "keras": "Oslo S-LOC",
    "libraries": "[('Geneva', 'LOC')]",
    "sharing": '"label": "LOC", "text": "Geneva"',
    "your-data": '"label": "PRODUCT", "text": "Mate X", "score": 1.0',
}


def blocks(page, *languages):
    pattern = rf"^```({'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def run_command(words, patch):
    if words[-2] == ">":
        with open(words[-1], "w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
            run_command(words[:-2], patch)
        return
    if words[0] == "echo":
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(words[1].encode())))
        words = words[3:]
    if words[1] == "-m":
        assert importlib.import_module(words[2]).main(words[3:]) == 0, words
    else:
        patch.setattr(sys, "argv", words[1:])
        runpy.run_path(words[1], run_name="__main__")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in ("configs", "docs", "export"):
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.fixture(scope="module")
def follow(clone):
    """Runs a page's examples once, and returns what they printed and the names that they set."""
    done = {}

    def run(name):
        if name in done:
            return done[name]
        for needed in NEEDS.get(name, ()):
            run(needed)
        [page] = [page for page in PAGES if page.stem == name]
        names, printed = {}, io.StringIO()
        with contextlib.ExitStack() as stack, contextlib.redirect_stdout(printed):
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.chdir(clone)
            for table in (ENCODERS, INPUTS, LAYERS):  # The page on extending adds to these.
                stack.enter_context(mock.patch.dict(table))
            patch.setattr(constants, "DATA_DIR", str(clone / "tfds"))
            for language, block in blocks(page, "sh", "python"):
                if language == "python":
                    exec(compile(block, page.name, "exec"), names)
                else:
                    for words in commands(block):
                        run_command(words, patch)
        return done.setdefault(name, (printed.getvalue(), names))

    return run


def test_the_tutorial_by_flags(follow, clone):
    printed, _ = follow("tutorial")
    [(_, shown)] = blocks(DOCS / "tutorial.md", "text")
    assert (DOCS / "example/tutorial.flags").read_text("utf-8").endswith(shown)
    assert re.search(r"sentences +80 +20 +30", printed)
    scores = json.loads((clone / "runs/tutorial/metrics.json").read_bytes())["datasets"]
    assert 65 < scores["ner_news"]["test"]["f1"] < 95
    assert "ORG" in (clone / "runs/tutorial.html").read_text("utf-8")
    [tagged] = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert [(span["text"], span["label"]) for span in tagged["spans"]] == SENTENCE
    assert "0\tner\tGeneva\tLOC\t" in printed

    [(_, shown)] = blocks(DOCS / "tutorial.md", "csv")
    assert (clone / "runs/spans.csv").read_text("utf-8").startswith(shown.rpartition(",")[0])
    letters = list(map(json.loads, (clone / "runs/letters.jsonl").read_bytes().splitlines()))
    assert [each["path"] for each in letters] == ["2025/office.txt", "trip.txt"]
    assert "Oslo" in [span["text"] for span in letters[1]["spans"]]


def test_the_tutorial_from_python(follow):
    printed, names = follow("tutorial-python")
    assert "0 10 PER Mara Quill" in printed
    assert 65 < names["score"]["f1"] < 95
    assert [(span.text, span.label) for span in names["spans"]] == SENTENCE
    served = [names["answer"][f"ner_{key}"].numpy().tolist() for key in ("start", "end", "label")]
    assert served == [[[17]], [[23]], [[b"LOC"]]]
    assert names["accuracy"] > 0.7  # Always answering no would score 0.63.


def test_the_tutorials_test_sentences_are_unseen():
    train, test = (tfmtmd.read(DOCS / f"example/{name}.jsonl") for name in ("train", "test"))
    assert not {each.text for each in train} & {each.text for each in test}
    assert not any(name in each.text for each in train for name in ("Edith", "Varley", "Geneva"))


@pytest.mark.parametrize("name", [page.stem for page in PAGES if blocks(page, "sh", "python")])
def test_the_examples_run(follow, name):
    assert PRINTS.get(name, "") in follow(name)[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_other_examples_compile_and_use_real_flags(page, capsys):
    for _, block in blocks(page, "py"):
        compile(block, page.name, "exec")
    for words in (words for _, block in blocks(page, "console") for words in commands(block)):
        if "-m" in words and words[words.index("-m") + 1] != "venv":
            module, *args = words[words.index("-m") + 1 :]
            importlib.import_module(module).main(["--help"])
            known = set(re.findall(r"^--\w+", capsys.readouterr().out, re.MULTILINE))
            assert {arg.partition("=")[0] for arg in args if not arg.startswith("$")} <= known


@pytest.mark.parametrize("page", [*PAGES, ROOT / "export/tpu/README.md"], ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}


def test_the_generated_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "tools/write_reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, f"{path.name} is stale. Run `make docs`."

"""GENIA and JNLPBA on tiny files that have their quirks."""

import json

import pytest

from tests import support
from tests.datasets.support import packed
from tfmtmd import evaluate, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.plan import make_plan

XML = "genia/GENIAcorpus3.02.xml"
SHARED = "98230439"  # One of JNLPBA's test abstracts that GENIA has too.
IDS = ["30", SHARED, "30", *map(str, range(29, 12, -1))]
SPLITS = {"train": list(map(str, range(30, 15, -1))), "dev": ["15"], "test": ["14", "13"]}
TERMS = (
    '<cons sem="G#other_name"><cons sem="G#DNA_N/A"><cons sem="G#protein_molecule">Zö-1</cons> gene'
    '</cons> use</cons> &lt; <cons sem="(AND G#cell_type G#cell_type)"><cons>Q</cons> and R cells'
    '</cons> or m<cons sem="G#RNA_molecule">Zo</cons>.'
)
TEST = f"###MEDLINE:{SHARED}\n\nZo\tB-protein\n-bound\tO\nQ\tB-cell_type\ncells\tI-cell_type\n"


def xml(sentence=TERMS, ids=IDS, doctype='<!DOCTYPE set SYSTEM "gpml.dtd">'):
    articles = (
        f"<article><bibliomisc>MEDLINE:{id}</bibliomisc>\n<sentence>{sentence}</sentence></article>"
        for id in ids
    )
    return f"{doctype}<set>{''.join(articles)}</set>"


def put_pos(put, line="Zo/NN ./."):
    blocks = [f"UI/LS -/: {id}/CD \nTI/LS -/: {line} \n" for id in sorted(IDS)]
    put("".join(blocks[:9]), "genia/GENIAtrain.pos")
    put("".join(blocks[9:]), "genia/GENIAtest.pos")
    put(xml(), XML)


def put_iob2(put):
    put("".join(f"###MEDLINE:{id}\n\nZo\tB-DNA\n\n" for id in IDS), "jnlpba/Genia4ERtask2.iob2")
    put(TEST, "jnlpba/Genia4EReval2.iob2")


def put_standoff(put, text, mentions):
    files = {f"standoff/train/{id}.txt": text for id in ("1", "1-2", "2")}
    files |= {name.replace(".txt", ".ann"): mentions for name in files}
    put(packed(files | {"standoff/test/3.txt": "Not read."}), "jnlpba/standoff.tar.gz")
    put(TEST, "jnlpba/Genia4EReval2.iob2")


def marked(example, feature="spans"):
    return [(example["text"][a:b], x) for a, b, x in zip(*example[feature].values(), strict=True)]


def documents(splits):
    return {split: [example["document"] for example in own] for split, own in splits.items()}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("five", [("Zö-1 gene", "DNA"), ("mZo", "RNA")]),
        ("all", [("Zö-1 gene use", "other_name"), ("mZo", "RNA_molecule")]),
    ],
)
def test_genia_flattens_its_terms_and_keeps_them_all(put, examples, config, expected):
    put(xml(), XML)
    example = examples(f"genia/{config}")["test"][0]
    assert example["text"] == "Zö-1 gene use < Q and R cells or mZo."
    assert marked(example) == [expected[0], ("Q and R cells", "cell_type"), expected[1]]
    assert marked(example, "terms") == [
        ("Zö-1 gene use", "other_name"),
        ("Zö-1 gene", "DNA_N/A"),
        ("Zö-1", "protein_molecule"),
        ("Q and R cells", "cell_type"),
        ("Q", ""),
        ("Zo", "RNA_molecule"),
    ]


def test_genia_has_an_inner_level_and_all_are_scored_together(put, manual, tmp_path, capsys):
    put(xml(), XML)
    places = [
        f"--manual_dir={manual}",
        f"--data_dir={tmp_path}/tfds",
        f"--model_dir={tmp_path}/run",
    ]
    outer, inner = (f"task={task},domain=bio,tfds=genia/five" for task in ("ner", "inner"))
    corpus = open_corpus(Dataset.parse(f"{inner},depth=2"), manual, tmp_path / "tfds")
    assert corpus.test[0].mentions() == ["Zö-1"]

    recipe = ["--epochs=12", "--lr=0.03", "--crf=native", "--hidden_dim=16", "--nochar_encoder"]
    assert not train.main([*places, *recipe, f"--dataset={outer}", f"--dataset={inner},depth=2"])
    capsys.readouterr()
    assert not evaluate.main([*places, "--all_levels", "--json"])
    counts = json.loads(capsys.readouterr().out)["datasets"]["ner_bio+inner_bio"]["test"]
    # Of the four in each sentence, one is a part of a word.
    assert (counts["gold"], counts["predicted"], counts["correct"]) == (8, 8, 6)


@pytest.mark.parametrize("name", ["genia/five", "genia/pos", "jnlpba"])
def test_the_same_abstracts_are_stored_and_no_tested_one_is_trained_on(put, prepare, name):
    put_pos(put)
    put_iob2(put)
    builder = prepare(name)
    stored = {
        split: [example["document"].decode() for example in rows.as_numpy_iterator()]
        for split, rows in builder.as_dataset().items()
    }
    assert stored == SPLITS | ({"test": [SHARED]} if name == "jnlpba" else {})


def test_genia_reads_its_archive(put, examples):
    put(packed({"GENIA_term_3.02/GENIAcorpus3.02.xml": xml()}), "GENIAcorpus3.02.tgz")
    assert documents(examples("genia")) == SPLITS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml("&a;", doctype='<!DOCTYPE set [<!ENTITY a "b">]>'), "&a; is not expanded"),
        (xml("&a;", doctype='<!DOCTYPE set [<!ENTITY a SYSTEM "a.txt">]>'), "&a; is not expanded"),
        (xml("&alpha;"), "line 2: the entity &alpha; is not expanded"),
        (xml()[:-20], "not well-formed XML"),
        (xml("<cons><sentence>a</sentence></cons>"), "a <sentence> inside a term"),
        (xml(ids=[""]), "without a MEDLINE id"),
        (xml(ids=["1", "2"]), "too short to split"),
    ],
    ids=["internal", "external", "undeclared", "cut", "nested", "no id", "short"],
)
def test_genia_refuses_bad_xml(put, examples, content, message):
    put(content, XML)
    with pytest.raises(UserError, match=message):
        examples("genia")


def test_parts_of_speech_are_repaired(put, examples):
    put_pos(put, f"The/CT B/Q-like/JJ|NN ca 2/CD .{'=' * 20} Its/PRP$ (/(")
    assert list(map(marked, examples("genia/pos")["dev"])) == [
        [("The", "DT"), ("B/Q-like", "JJ"), ("ca 2", "CD"), (".", ".")],
        [("Its", "PRP$"), ("(", "(")],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Zo/NN\n", "line 1: no UI line"),
        ("UI/LS -/: 1/CD\nZo/NN binds\n", "line 2: 'binds ' has no tag"),
        ("", "of GENIA's abstracts are missing"),
    ],
)
def test_bad_parts_of_speech_are_refused(put, examples, content, message):
    put_pos(put)
    put(content, "genia/GENIAtest.pos")
    with pytest.raises(UserError, match=message):
        examples("genia/pos")


def test_jnlpba_original_needs_no_genia_and_keeps_no_tokens(put, examples):
    put_iob2(put)
    splits = examples("jnlpba/original")
    train = list(map(str, range(13, 30)))
    assert documents(splits) == {"train": train, "dev": ["30"], "test": [SHARED]}
    assert marked(splits["test"][0]) == [("Zo", "protein"), ("Q cells", "cell_type")]
    assert splits["test"][0]["tokens"] == {"start": [], "end": []}


def test_jnlpba_refuses_the_file_without_ids(put, examples):
    put_iob2(put)
    put("Zo\tB-protein\n", "jnlpba/Genia4EReval2.iob2")
    with pytest.raises(UserError, match="line 1: no ###MEDLINE line"):
        examples("jnlpba/original")


def test_standoff_is_cut_into_sentences_but_never_inside_a_mention(put, examples):
    text = "Zö cells\nIt grew in E. coli (Li et al. 1990). Zo. B binds mZo.\n"
    put_standoff(
        put, text, "T1\tcell_type 0 8\tZö cells\nT2\tDNA 46 51\tZo. B\nT3\tRNA 59 61\tZo\n"
    )
    assert [(e["text"], marked(e)) for e in examples("jnlpba/original")["train"]] == [
        ("Zö cells", [("Zö cells", "cell_type")]),
        ("It grew in E. coli (Li et al. 1990).", []),
        ("Zo. B binds mZo.", [("Zo. B", "DNA"), ("mZo", "RNA")]),
    ]


def test_standoff_offsets_are_checked(put, examples):
    put_standoff(put, "A Zo", "T1\tDNA 0 2\tZo\n")
    with pytest.raises(UserError, match=r"1\.ann, line 1: .* is not a mention at those offsets"):
        examples("jnlpba/original")


def test_standoff_needs_both_files(put, examples):
    put("Zo", "jnlpba/standoff/train/1.txt")
    put(TEST, "jnlpba/Genia4EReval2.iob2")
    with pytest.raises(UserError, match=r"lacks train/1\.ann"):
        examples("jnlpba/original")


def test_a_builder_without_tokens_is_read_by_words(put, manual, tmp_path):
    put(xml(), XML)
    dataset = Dataset("ner", "bio", tfds="genia/five")
    settings = support.settings_for(
        dataset, manual_dir=str(manual), data_dir=str(tmp_path / "data")
    )
    assert make_plan(settings, tested=False).settings.model.unit == "word"

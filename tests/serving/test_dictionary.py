"""A dictionary that is built into an export, against the same one in `Tagger`."""

import dataclasses

import numpy as np
import tensorflow as tf

from tests import support
from tests.serving.answers import assert_cpp_answers
from tfmtmd import export
from tfmtmd.dictionary.tables import read_dictionary
from tfmtmd.network import units
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving import check, records
from tfmtmd.serving.graph.backends import TpuBackend
from tfmtmd.serving.graph.constraints import Constraints
from tfmtmd.serving.graph.decoder import find_spans
from tfmtmd.serving.graph.signatures import Reader
from tfmtmd.serving.parity import Reference, spans_in
from tfmtmd.serving.records import Call
from tfmtmd.serving.replay import Servable
from tfmtmd.tagging.predictor import Predictor

LONG = "文,中," * 6
LINES = [
    *(
        "a b\tLOC",
        "7\tPER",
        ",中\tO",
        f"{LONG}\tPER",
        "中 中\tPER\t3",
        "中 中\tLOC\t-1",
        "文\tLOC\t2",
    ),
    *("中,,\t\t4", "文文\t\t-2", "中文中\t\t1", ",\t\t-1", "a-b\t\t2", "-.\t\t3"),
]
TEXTS = ["", f"a 中{LONG}b", "7.", "7", *support.random_texts(150, 70, "aＢ77.-中中中文文  ,,😀")]


def test_the_graph_of_a_character_model_tags_as_the_tagger_does(tmp_path):
    model = support.random_model(window=16)
    (tmp_path / "names.tsv").write_text("\n".join(LINES), "utf-8")
    dictionary = read_dictionary(tmp_path / "names.tsv", model.config)
    network = TaggerModel.from_stored(model)
    constraints = {
        head: Constraints(dictionary.alphabet, tables, network.crf(head))
        for head, tables in dictionary.heads.items()
    }
    routes = [model.config.route(task) for task in model.config.tasks]
    backend, reader = TpuBackend(network, routes, constraints), Reader(network)

    @tf.function(autograph=False)
    def graph(texts):
        cut = units.tokenize(model.config.rules, texts)
        return find_spans(backend, cut, reader.read(cut))

    found = Predictor(model, dictionary).find(TEXTS, routes, True)
    for route, ours, theirs in zip(routes, found, graph(units.to_tensor(TEXTS)), strict=True):
        labels = np.take(model.config.heads[route.head].labels, theirs.labels).tolist()
        assert [*ours[:4]] == [*(column.numpy().tolist() for column in theirs[:3]), labels]
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-4)
    assert (3, 27, "PER", 1) in zip(*found[1][1:], strict=True)


def test_the_export_of_a_word_model_passes_its_check_and_tags_as_the_tagger_does(
    tmp_path, monkeypatch
):
    model = support.in_one_domain(support.random_model("word", window=16))
    config = dataclasses.replace(model.config, sources=model.config.sources[1:])
    model = dataclasses.replace(model, config=config)  # One task is traced sooner.
    model.save(tmp_path)
    path = tmp_path / "names.tsv"
    path.write_text("\n".join(line for line in LINES if "\t\t" not in line), "utf-8")
    servables = []

    def replay(folder, trials):
        """Stands in for the check's second process."""
        servables.append(Servable(folder))
        warmup = list(map(servables[0].answer, records.read_calls(folder / records.WARMUP_FILE)))
        assert any(any(Reference(model).differences(call)) for call in warmup)
        return [*warmup, *map(servables[0].answer, trials)]

    monkeypatch.setattr(check, "replay_in_subprocess", replay)
    flags = [f"--model_dir={tmp_path}", f"--export_dir={tmp_path / 'out'}", "--target=gpu"]
    assert export.main([*flags, f"--dictionary={path}"]) == 0

    texts = np.array([text.encode() for text in TEXTS], object)
    reference = Reference(model, 1e-4, read_dictionary(path, config))
    assert not list(reference.differences(servables[0].answer(Call("news", {"text": texts}))))

    tokens = np.array([[b"a", b"b", b"7-", b"-a", b"b", b"7"]], object)
    outputs = servables[0].answer(Call("news_tokens", {"tokens": tokens})).outputs
    forced = [span[:3] for span in spans_in(outputs, "ner", 0) if span.score == 1]
    assert forced == [(0, 2, "LOC"), (5, 6, "PER")]

    card = (tmp_path / "out/1/README.md").read_text("utf-8")
    assert "`names.tsv` is built in" in card
    assert "| ner | 4 | 3 |" in card
    assert str(tmp_path) not in card
    assert_cpp_answers(tmp_path / "out/1", [Call("news_tokens", {"tokens": tokens}, outputs)])

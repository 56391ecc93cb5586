"""Both kinds of model on all three targets, called as TF Serving calls them."""

import random
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tests import support
from tests.serving.answers import assert_cpp_answers
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.model.stored import StoredModel
from tfmtmd.serving import check, configs, records, saved_model
from tfmtmd.serving.graph.backends import BACKENDS
from tfmtmd.serving.parity import Reference
from tfmtmd.serving.records import Call
from tfmtmd.serving.replay import Servable
from tfmtmd.serving.sample_requests import SampleRequests
from tfmtmd.serving.saved_graph import SavedGraph
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.tagger import Tagger
from tfmtmd.text.spans import Sentence
from tfmtmd.training.prepare import open_corpus

FIELDS = ("start", "end", "label", "score")
MODELS = {
    "char": {"window": 64},
    "word": {"window": 16, "projection": "linear", "vocabulary": ["a", "b", "ab", "-", "0", ","]},
}
EXPORTS = [(unit, target) for unit in MODELS for target in BACKENDS]


def random_unicode(count, longest):
    """Code points of every length in UTF-8, among some that the models know."""
    chance = random.Random(1)
    ranges = [(0, 0x80), (0x80, 0x800), (0x800, 0xD800), (0xE000, 0x10000), (0x10000, 0x110000)]
    strangers = "".join(chr(chance.randrange(*edges)) for edges in ranges for _ in range(40))
    return support.random_texts(count, longest, strangers + "ab 中文," * 20)


TEXTS = ["", " ", "\ufeffa\0b", *support.random_texts(40, 150), *random_unicode(60, 90)]
TEXTS += support.random_documents(30, 30)


class Export(NamedTuple):
    target: str
    model: StoredModel
    folder: Path
    servable: Servable

    def spans(self, signature, **inputs):
        arrays = {key: np.array(values, object) for key, values in inputs.items()}
        outputs = self.servable.answer(Call(signature, arrays)).outputs
        return {task: spans_of(outputs, task) for task in ("seg", "ner")}

    def assert_tags_alike(self, texts, signature="news", sent=None):
        found = self.spans(signature, text=sent or [text.encode() for text in texts])
        tagger = Tagger(Predictor(self.model))
        domain = None if signature == "serving_default" else signature
        for task, rows in found.items():
            tagged = tagger.tag(texts, task, domain)
            assert [[span[:3] for span in row] for row in rows] == [
                [(s.start, s.end, s.label.encode()) for s in row] for row in tagged
            ]
            scores = [span[3] for row in rows for span in row]
            np.testing.assert_allclose(scores, [s.score for row in tagged for s in row], atol=1e-4)


def spans_of(outputs, task):
    columns = [outputs[f"{task}_{field}"].tolist() for field in FIELDS]
    rows = [list(zip(*row, strict=True)) for row in zip(*columns, strict=True)]
    counts = outputs[f"{task}_count"]
    for row, count in zip(rows, counts, strict=True):
        assert set(row[count:]) <= {(-1, -1, b"", 0)}
    return [row[:count] for row, count in zip(rows, counts, strict=True)]


@pytest.fixture(scope="module", params=EXPORTS, ids="-".join)
def export(request, tmp_path_factory):
    unit, target = request.param
    model = support.random_model(unit, rich=True, **MODELS[unit])
    if (unit, target) == ("char", "cpu"):
        version = request.getfixturevalue("served_export") / "1"
        return Export(target, model, version, Servable(version))
    if (unit, target) != ("word", "tpu"):  # Each domain is traced by itself, which takes long.
        model = support.in_one_domain(model)
    run, out = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("out")
    model.save(run)
    # Leaves nothing but the export, and not where it was written.
    moved = saved_model.export(run, out, target, checked=False).rename(out / "moved")
    shutil.rmtree(run)
    return Export(target, model, moved, Servable(moved))


@pytest.fixture(scope="module")
def real_texts(corpora, tmp_path_factory):
    """The Weibo test set, and every tenth sentence of PKU's."""
    data_dir = str(tmp_path_factory.mktemp("tfds"))
    weibo, pku = (
        open_corpus(Dataset("seg", "any", test_tfds=name), str(corpora), data_dir).test
        for name in ("weibo_ner", "sighan2005/pku")
    )
    return [sentence.text for sentence in (*weibo, *pku[::10])]


def test_random_unicode_gives_the_spans_of_the_tagger(export):
    for signature in ("serving_default", *export.model.config.domains):
        export.assert_tags_alike(TEXTS, signature)


def test_the_loader_of_cpp_gives_the_same_answers(export):
    call = Call("news", {"text": np.array([text.encode() for text in TEXTS], object)})
    assert_cpp_answers(export.folder, [export.servable.answer(call)])


def test_real_text_gives_the_spans_of_the_tagger(export, real_texts):
    assert len(real_texts) > 400
    export.assert_tags_alike(real_texts)


def test_a_text_of_many_batches_is_tagged_to_its_end(export):
    export.assert_tags_alike(["a", " ".join(TEXTS) * 3])


def test_invalid_bytes_count_as_python_counts_them(export):
    chance = random.Random(0)
    alphabet = b"ab \x00\x80\x90\xa0\xbf\xc0\xc2\xe0\xe4\xed\xef\xf0\xf4\xf5\xff"
    sent = [b"ab\xe4\xb8c", *(bytes(chance.choices(alphabet, k=12)) for _ in range(200))]
    export.assert_tags_alike([text.decode(errors="replace") for text in sent], sent=sent)


@pytest.mark.parametrize("batch", [0, 1])
def test_outputs_are_dense_and_have_a_column_even_without_spans(export, batch):
    call = export.servable.answer(Call("news", {"text": np.full(batch, b"", object)}))
    types = {"start": "int32", "end": "int32", "label": "object", "score": "float32"}
    wanted = {f"{t}_{k}": (v, (batch, 1)) for t in ("seg", "ner") for k, v in types.items()}
    wanted |= {f"{task}_count": ("int32", (batch,)) for task in ("seg", "ner")}
    assert {key: (out.dtype.name, out.shape) for key, out in call.outputs.items()} == wanted


def test_a_word_model_takes_tokens(export):
    if export.model.config.rules.unit == "char":
        assert "news_tokens" not in SavedGraph(export.folder).signatures
        return
    tokens = [["a-b", "ab", "7-a", "b"] * 6, ["b", "a-a-a", *[""] * 22], [""] * 24]
    words = export.spans("news_tokens", tokens=tokens)["seg"]
    covered = [[i for span in row for i in range(*span[:2])] for row in words]
    assert covered == [[*range(24)], [0, 1], []]

    sentence = Sentence("b a-a-a", tokens=((0, 1), (2, 7)))
    route = export.model.config.route("seg", "news")
    (spans,) = Predictor(export.model).tag_sentences([sentence], route)
    edges = [(sentence.tokens[a][0], sentence.tokens[b - 1][1]) for a, b, *_ in words[1]]
    assert [span[:2] for span in spans] == edges
    assert export.spans("news_tokens", tokens=[[], []]) == {"seg": [[], []], "ner": [[], []]}


def test_it_passes_its_own_check(export):
    assert not list(check.graph_faults(SavedGraph(export.folder), export.target))
    calls = (
        records.read_calls(export.folder / records.WARMUP_FILE)
        + SampleRequests(export.model).trials()
    )
    reference = Reference(export.model, tolerance=1e-4)
    answers = map(export.servable.answer, calls)
    assert not [fault for call in answers for fault in reference.differences(call)]


def test_the_official_protos_read_a_warmup_request_for_each_signature_and_length(export):
    lengths = {}
    for record in tf.data.TFRecordDataset(str(export.folder / records.WARMUP_FILE)):
        log = prediction_log_pb2.PredictionLog.FromString(record.numpy())
        assert log.WhichOneof("log_type") == "predict_log"
        request = log.predict_log.request
        ((key, tensor),) = request.inputs.items()
        longest = tf.make_ndarray(tensor)[0]
        units = longest if key == "tokens" else longest.decode()
        units = units.split(" ") if key == "text" and " " in units else units
        lengths.setdefault(request.model_spec.signature_name, []).append(len(units))
    wanted = {"char": [32, 64, 128], "word": [16, 32]}[export.model.config.rules.unit]
    assert lengths == dict.fromkeys(SavedGraph(export.folder).signatures, wanted)


def test_the_signatures_tell_the_order_of_the_tasks(export):
    signatures = SavedGraph(export.folder).signatures
    domains = export.model.config.domains
    names = {"serving_default", *domains}
    if export.model.config.rules.unit == "word":
        names |= {f"{domain}_tokens" for domain in domains}
    assert set(signatures) == names
    for signature in signatures.values():
        axes = [signature.outputs[f"{task}_count"].tensor_shape.dim[0] for task in ("seg", "ner")]
        assert [(axis.name, axis.size) for axis in axes] == [("task_0", -1), ("task_1", -1)]


def test_only_an_export_for_a_gpu_pins_anything_and_then_all_its_strings(export):
    graph = SavedGraph(export.folder)
    nodes = [
        node
        for entry in graph.entry_points()
        for function in graph.callees(entry)
        for node in graph.nodes_under(function)
    ]
    if export.target == "gpu":
        devices = {node.device for node in nodes if node.op.startswith(("Unicode", "Lookup"))}
        assert devices == {"/device:CPU:0"}
        assert {node.device for node in nodes if node.op in ("Sigmoid", "ArgMax")} == {""}
        held = {
            (tf.as_dtype(node.attr["dtype"].type).name, node.device)
            for node in graph.nodes()
            if node.op in ("AssignVariableOp", "VarHandleOp")
        }
        assert held == {("float32", ""), ("int64", "/device:CPU:0")}
    else:
        assert {node.device for node in nodes} == {""}


def test_only_an_export_for_a_tpu_has_an_alias_and_converter_options(export):
    graph = SavedGraph(export.folder)
    aliases = graph.meta_graph.meta_info_def.function_aliases
    if export.target != "tpu":
        assert not aliases
        assert not (export.folder / configs.TPU_FILE).exists()
        return
    shapes = [graph.functions[name].attr["_input_shapes"].list.shape[1] for name in aliases]
    buckets = {"char": [32, 64], "word": [16]}[export.model.config.rules.unit]
    wanted = [(32, length) for length in buckets for _ in export.model.config.domains]
    assert sorted(map(tuple, map(tf.TensorShape, shapes))) == wanted
    (alias,) = set(aliases.values())
    assert f'function_alias: "{alias}"' in (export.folder / configs.TPU_FILE).read_text()

"""What `Client` answers, and how it batches."""

import contextlib
import copy
import itertools
import random
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from tests import support
from tests.serving import server as stand_in
from tests.serving.answers import assert_same_spans
from tfmtmd import Client, ServerError, UserError

TEXTS = ["", " ", "\ufeffa\0", "a\ud83d\ude00b\udcff中", *support.random_texts(80, 150)]
BOTH = "abcdef 中文, fed"  # Each task finds spans in this.


def sent(server):
    return [list(request.inputs["text"].string_val) for request in server.requests]


def altered(servable, tasks, domains=("news", "social"), ordered=True):
    """Returns the same graph as another model, whose tasks are `seg` and `ner` by turns."""
    signatures = {}
    for name in (*domains, "serving_default"):
        real = servable.signatures.get(name, servable.signatures["news"])
        signature = signatures[name] = copy.deepcopy(real)
        signature.outputs.clear()
        for place, (task, old) in enumerate(zip(tasks, itertools.cycle(["seg", "ner"]))):
            for field in ("start", "end", "label", "score", "count"):
                signature.outputs[f"{task}_{field}"].CopyFrom(real.outputs[f"{old}_{field}"])
            axis = signature.outputs[f"{task}_count"].tensor_shape.dim[0]
            axis.name = f"task_{place}" if ordered else ""
    return servable._replace(signatures=signatures)


def outputs_with(labels):
    """Returns an answer for `ner` in which each label has a span of the first character."""
    texts, spans = labels.shape
    return {
        "ner_start": np.zeros(labels.shape, np.int32),
        "ner_end": np.ones(labels.shape, np.int32),
        "ner_label": labels,
        "ner_score": np.ones(labels.shape, np.float32),
        "ner_count": np.full(texts, spans, np.int32),
    }


def tasks_of(spans):
    return [task for task, _ in itertools.groupby(span.task for span in spans)]


@pytest.mark.parametrize(("task", "domain"), [(None, None), ("ner", "news"), ("seg", None)])
def test_it_gives_the_spans_of_the_tagger(client, served_tagger, task, domain):
    assert_same_spans(client.tag(iter(TEXTS), task, domain), served_tagger.tag(TEXTS, task, domain))
    assert (client.tasks, client.domains) == (("seg", "ner"), ("news", "social"))


def test_a_signature_for_tokens_tells_a_word_model(servable):
    tokens = copy.deepcopy(servable.signatures["news"])
    tokens.inputs["tokens"].CopyFrom(tokens.inputs["text"])
    del tokens.inputs["text"]
    for unit, more in {"char": {}, "word": {"news_tokens": tokens}}.items():
        server = stand_in.Server(servable._replace(signatures={**servable.signatures, **more}))
        with contextlib.closing(server), Client(server.address) as client:
            assert client.unit == unit


def test_it_reads_tensor_content_and_can_leave_out_scores(server, client, served_tagger):
    server.as_content = True
    assert_same_spans(client.tag(TEXTS), served_tagger.tag(TEXTS))
    assert client.tag(TEXTS, scores=False) == served_tagger.tag(TEXTS, scores=False)


def test_packed_strings_are_read_as_tensorflow_reads_them(server, client, monkeypatch):
    labels = ["", "地名", "a" * 128, "b" * 20_000]
    strings = np.array([label.encode() for label in labels], object).reshape(2, 2)
    tensor = TensorProto()
    stand_in.fill(tensor, strings, as_content=True)
    assert (tf.io.parse_tensor(tensor.SerializeToString(), tf.string).numpy() == strings).all()

    server.as_content = True
    monkeypatch.setattr(stand_in.Servable, "run", lambda *args: outputs_with(strings))
    assert [span.label for spans in client.tag(["a", "b"], "ner") for span in spans] == labels


def test_bytes_are_read_as_python_replaces_them(client, served_tagger):
    edges = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ee ef f0 f1 f4 f5 f8 ff")
    chance = random.Random(0)
    fuzz = [bytes(chance.choices(edges, k=chance.randint(1, 12))) for _ in range(20_000)]
    decoded = [text.decode(errors="replace") for text in fuzz]
    points = tf.strings.unicode_decode(fuzz, "UTF-8", errors="replace")
    assert points.to_list() == [list(map(ord, text)) for text in decoded]
    assert_same_spans(client.tag(fuzz[:50]), served_tagger.tag(decoded[:50]))


def test_batches_are_bounded_and_a_huge_text_travels_alone(server, client, served_tagger):
    huge = "ab 中文, " * 7000
    texts = [huge, *TEXTS]
    assert_same_spans(client.tag(texts), served_tagger.tag(texts))
    assert list(map(len, sent(server))) == [64, len(TEXTS) - 64, 1]
    assert sent(server)[-1] == [huge.encode()]


def test_no_batch_of_several_is_padded_past_the_limit(client, monkeypatch):
    batches = []

    def run(servable, name, inputs):
        batches.append(list(map(len, inputs["text"])))
        return outputs_with(np.full((len(inputs["text"]), 1), b"LOC", object))

    monkeypatch.setattr(stand_in.Servable, "run", run)
    chance = random.Random(0)
    sizes = [int(2 ** chance.uniform(0, 18)) for _ in range(500)]
    client.tag(["a" * size for size in sizes], "ner")
    assert sorted(itertools.chain(*batches)) == sorted(sizes)
    assert 2**16 < max(len(batch) * max(batch) for batch in batches if batch[1:]) <= 2**17


def test_an_answer_may_pass_four_megabytes(server, client, monkeypatch):
    outputs = outputs_with(np.array([[b"x" * 5_000_000]], object))
    monkeypatch.setattr(stand_in.Servable, "run", lambda *args: outputs)
    assert len(client.tag(["a"], "ner")[0][0].label) == 5_000_000


def test_no_texts_need_no_prediction_but_names_are_checked(server, client):
    assert client.tag([]) == []
    with pytest.raises(UserError, match=r"Unknown task 'nr'\. Did you mean 'ner'"):
        client.tag([], task="nr")
    with pytest.raises(UserError, match=r"Unknown domain 'serving_default'.*: news, social\."):
        client.tag(["a"], domain="serving_default")
    with pytest.raises(TypeError, match=r"pass `\[text\]`"):
        client.tag(b"ab")
    with pytest.raises(TypeError, match=r"`texts\[1\]` must be a str or bytes; received int"):
        client.tag(["a", 1])
    assert not server.requests


@pytest.mark.parametrize("ordered", [True, False])
def test_tasks_come_in_the_models_order_or_else_the_alphabets(server, client, servable, ordered):
    tasks = [*"zyxwvutsrq", "a_count", "a"]
    server.versions = {1: altered(servable, tasks, ordered=ordered)}
    assert tasks_of(client.tag([BOTH])[0]) == (tasks if ordered else sorted(tasks))


def test_token_signatures_are_no_domains(server, client, servable):
    model = altered(servable, ["seg"], ["news", "news_tokens"])
    inputs = model.signatures["news_tokens"].inputs
    inputs["tokens"].CopyFrom(inputs.pop("text"))
    server.versions = {1: model}
    assert client.domains == ("news",)


def test_a_model_of_another_kind_is_refused(server, client, servable):
    server.versions = {1: altered(servable, [])}
    with pytest.raises(UserError, match="is not an export of tfmtmd"):
        client.tag(["a"])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ({}, ["pos", "seg"]),
        ({"task": "pos"}, ["pos"]),
        ({"domain": "legal"}, ["pos", "seg"]),
        ({"task": "ner"}, "Unknown task 'ner'.*: pos, seg"),
        ({"domain": "social"}, "Unknown domain 'social'.*: legal, news"),
    ],
)
def test_a_new_model_is_noticed(server, client, servable, version, call, outcome):
    client.tag(["ab"])
    server.versions = {version: altered(servable, ["pos", "seg"], ["legal", "news"])}
    if isinstance(outcome, str):
        with pytest.raises(UserError, match=outcome):
            client.tag(["ab"], **call)
    else:
        assert tasks_of(client.tag([BOTH], **call)[0]) == outcome


def test_a_call_begins_again_if_the_tasks_change_under_it(server, servable):
    new = altered(servable, ["ner", "seg"])
    server.faults += [lambda: None, lambda: server.versions.update({2: new})]
    with Client(server.address, batch_size=1) as client:
        assert list(map(tasks_of, client.tag([BOTH] * 3))) == [["ner", "seg"]] * 3


def test_a_call_goes_on_if_only_the_version_changes(server, servable):
    server.faults += [lambda: None, lambda: server.versions.update({2: servable})]
    with Client(server.address, batch_size=1) as client:
        client.tag(["a", "ab", "abc"])
    assert sent(server) == [[b"a"], [b"ab"], [b"abc"]]


def test_a_call_does_not_begin_again_for_ever(server, client, servable):
    models = [altered(servable, [task, "ner"]) for task in "abcde"]
    server.faults += [lambda: server.versions.update({1: models.pop()})] * 5
    with pytest.raises(ServerError, match="keeps changing its tasks"):
        client.tag(["a"])


def test_a_version_can_be_held(server, servable):
    server.versions = {0: servable, 2: altered(servable, ["pos"])}
    with Client(server.address, version=0) as client:
        assert tasks_of(client.tag(["ab"], "seg")[0]) == ["seg"]
        del server.versions[0]
        with pytest.raises(ServerError, match=r"not found for request: Specific\(tagger, 0\)"):
            client.tag(["ab"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"server": s}, "is not HOST:PORT") for s in ("localhost", "http://a:1", "a:65536", "")),
        ({"timeout": 0}, "above 0 seconds"),
        ({"timeout": float("nan")}, "above 0 seconds"),
        ({"retries": -1}, "`retries` must be a whole number from 0 up"),
        ({"batch_size": 0}, "`batch_size` must be a whole number from 1 up"),
        ({"version": "2"}, "`version` must be a whole number"),
    ],
)
def test_bad_arguments_are_refused(server, arguments, message):
    with pytest.raises(UserError, match=message):
        Client(**{"server": server.address} | arguments)


def test_the_missing_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_serving", None)
    with pytest.raises(UserError, match="extra `client`"):
        Client(server.address)

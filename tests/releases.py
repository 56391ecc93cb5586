"""Describes the public interface, and runs stored models, through public names only.

`tools/record_release.py` stores what these return under a release, in `tests/stored/release_*`.
The tests call them again under today's code.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import re
from pathlib import Path
from unittest import mock

import pytest
from absl import flags

import tfmtmd

RELEASES = sorted((Path(__file__).parent / "stored").glob("release_*"))
RUNS = [path.parent for release in RELEASES for path in sorted(release.glob("*/expected.json"))]
RESUME = ["--flagfile=run/resolved.flags", "--model_dir=run"]

_PROTOCOLS = ("__init__", "__call__", "__enter__", "__exit__", "__len__", "__contains__")


def recorded(release, part):
    return json.loads((release / "interface.json").read_bytes())[part]


def cases(part):
    """Returns a test case for each key and value of that part of each release's interface."""
    return [
        pytest.param(key, value, id=f"{release.name}-{key}")
        for release in RELEASES
        for key, value in recorded(release, part).items()
    ]


def name_of(run):
    return f"{run.parent.name}-{run.name}"


def run_command(name, *args):
    """Returns a command's exit status and all that it printed."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = importlib.import_module(f"tfmtmd.{name}").main(list(args))
    return status, printed.getvalue()


def flags_of(command):
    """Returns the type, default and choices of each flag that `--help` lists."""
    importlib.import_module(f"tfmtmd.{command}")
    values = flags.FlagValues()
    with mock.patch.object(flags, "FlagValues", return_value=values):  # Help shows no types.
        status, text = run_command(command, "--help")
    assert status == 0
    described = {}
    for flag in (values[name] for name in re.findall(r"^--(\w+)", text, re.M) if name in values):
        listed = re.search(r"One of: (.*)\.$", flag.help)
        choices = listed[1].split(", ") if listed else getattr(flag.parser, "enum_values", [])
        kind = flag.flag_type().removesuffix(" enum")
        described[flag.name] = [kind, flag.default, list(choices)]
    return described


def dataset_keys():
    """Returns those that `train` offers in place of an unknown one."""
    _, message = run_command("train", "--dataset=no_such_key=1")
    return re.findall(r"\w+", message.rpartition(":")[2])


def resolve(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def describe(thing):
    """Returns a function's parameters, or what a class has of its own and derives from."""
    if not inspect.isclass(thing):
        return {"parameters": _parameters(thing)}
    own = [base for base in thing.__mro__ if base.__module__.startswith("tfmtmd.")]
    names = {name for base in own for name in vars(base) if name[0] != "_" or name in _PROTOCOLS}
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    names |= {field.name for field in fields if field.name[0] != "_"}
    if thing is tfmtmd.Tagger:
        names.discard("__init__")  # Users call `load`.
    members = {name: getattr(thing, name, None) for name in sorted(names)}
    return {
        "bases": [
            b.__name__ for b in thing.__mro__[1:] if re.fullmatch(".*Error|Layer", b.__name__)
        ],
        "attributes": [name for name, member in members.items() if not callable(member)],
        "methods": {name: _parameters(m) for name, m in members.items() if callable(m)},
    }


def _parameters(function):
    """Returns the name and kind of each, followed by its default if it has one."""
    return [
        [p.name, p.kind.name.lower(), *([] if p.default is p.empty else [_spell(p.default)])]
        for p in inspect.signature(function).parameters.values()
    ]


def _spell(default):
    return default.__name__ if inspect.isfunction(default) else repr(default)


def assert_compatible(path, described):
    """Holds a public name to what `describe` returned for it under a release."""
    package, _, name = path.rpartition(".")
    assert name in importlib.import_module(package).__all__
    thing = resolve(path)
    if "parameters" in described:
        _assert_same_calls(thing, described["parameters"])
        return
    today = describe(thing)
    assert set(described["bases"]) <= set(today["bases"])
    assert set(described["attributes"]) <= set(today["attributes"])
    for method, parameters in described["methods"].items():
        _assert_same_calls(getattr(thing, method), parameters)


def _assert_same_calls(function, parameters):
    today = _parameters(function)
    by_name = {parameter[0]: parameter for parameter in today}
    for index, old in enumerate(parameters):
        assert by_name.pop(old[0], [])[: len(old)] == old, function  # It may have gained a default.
        assert not old[1].startswith("positional") or today[index][0] == old[0], function
    for name, kind, *default in by_name.values():
        assert default or kind.startswith("var_"), f"{function} now requires {name}"


def serving_signatures(model_dir, export_dir):
    """Exports a model, and returns the dtype and shape of each signature's inputs and outputs."""
    import tensorflow as tf
    from tensorflow.core.protobuf import saved_model_pb2

    def tensors(infos):
        return {
            name: [tf.as_dtype(info.dtype).name, [axis.size for axis in info.tensor_shape.dim]]
            for name, info in sorted(infos.items())
        }

    status, text = run_command("export", f"--model_dir={model_dir}", f"--export_dir={export_dir}")
    assert status == 0, text
    saved = Path(export_dir, "1", "saved_model.pb").read_bytes()
    (graph,) = saved_model_pb2.SavedModel.FromString(saved).meta_graphs
    return {
        name: {"inputs": tensors(signature.inputs), "outputs": tensors(signature.outputs)}
        for name, signature in sorted(graph.signature_def.items())
        if signature.inputs
    }


def tagged(model_dir, texts):
    """Returns by domain each text's spans, as tuples of their fields."""
    tagger = tfmtmd.Tagger.load(model_dir)
    return {
        domain: [
            [[s.task, s.start, s.end, s.label, s.text, round(s.score, 6)] for s in spans]
            for spans in tagger.tag(texts, domain=domain)
        ]
        for domain in tagger.domains
    }


def epochs(model_dir):
    history = json.loads(Path(model_dir, "history.json").read_bytes())
    return [{key: epoch[key] for key in ("losses", "dev_f1")} for epoch in history]

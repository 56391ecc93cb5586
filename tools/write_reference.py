"""Writes the reference of flags and Python names from the code's help texts and docstrings.

    python tools/write_reference.py

`make docs` runs it, and tests/test_docs.py fails while the committed pages differ from its own.
"""

import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from absl import flags

import tfmtmd
from tfmtmd.cli import command

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "reference"

# A command's flags that equal those of the command beside it are named, not described again.
_COMMANDS = {
    "train": None,
    "tune": "train",
    "evaluate": "train",
    "tag": None,
    "info": None,
    "pack": None,
    "export": None,
    "embed": None,
    "compare": "embed",
}
_MODULES = ("tfmtmd", "tfmtmd.layers", "tfmtmd.vectors")
# These classes have further public members, for the package's own use.
_MEMBERS = {
    "CRF": ("scores", "log_likelihood", "decode", "marginals", "path_log_probs"),
    "Dataset": (),
    "TaggerModel": ("input_ids", "preprocess", "offsets", "tag_names", "call"),
    "VectorSettings": (),
}
_FLAGS_AS_ARGUMENTS = {"Dataset": "dataset-keys", "VectorSettings": "embed"}
_MADE_BY_THE_LIBRARY = ("Reading", "TaggedSpan", "TaggedText", "Tagger", "TaggerModel", "Trained")
_NOTICE = "<!-- Generated from the code by `make docs`. Do not edit. -->"
_SECTION = re.compile(r"(?P<head>.*?:)\n(?P<body>    .*)", re.DOTALL)


def pages() -> dict[Path, str]:
    """Returns the text of each generated page."""
    blocks = {"flags.md": _flags_page(), "python.md": _python_page()}
    return {FOLDER / name: "\n\n".join([_NOTICE, *page]) + "\n" for name, page in blocks.items()}


def _flags_page() -> Iterator[str]:
    yield "# Flags"
    yield _fill(
        "Run a command as `python -m tfmtmd.COMMAND`. Defaults are in parentheses, and `--noNAME` "
        "turns a switch off. Every command takes `--help` and `--flagfile`, a file with one flag a "
        "line. Later flags override earlier ones."
    )
    described: dict[str, dict[str, str]] = {}
    for name, other in _COMMANDS.items():
        summary, entries = _command(name)
        described[name] = entries
        shared = [flag for flag in entries if other and described[other].get(flag) == entries[flag]]
        yield f"## {name}"
        yield _fill(summary)
        yield "\n".join(entry for flag, entry in entries.items() if flag not in shared)
        if shared:
            yield _fill(f"As for [{other}](#{other}): {', '.join(f'`--{f}`' for f in shared)}.")
    yield "## Dataset keys"
    yield "These are the keys of `--dataset` and the arguments of `tfmtmd.Dataset`."
    keys = _items(_split_attributes(tfmtmd.Dataset)[1])
    yield "\n".join(_item(f"`{f.name}`", keys[f.name]) for f in dataclasses.fields(tfmtmd.Dataset))


def _command(name: str) -> tuple[str, dict[str, str]]:
    """Returns the first paragraph of a command's help, and a list item for each flag."""
    with mock.patch.object(command, "run") as run:
        importlib.import_module(f"tfmtmd.{name}").main([])
    description, define_flags, *_ = run.call_args.args
    values = flags.FlagValues()
    define_flags(values)
    return description.split("\n\n")[0], {flag: _flag(values[flag]) for flag in values}


def _flag(flag: flags.Flag) -> str:
    text = flag.help.split(";\n    repeat this option")[0]
    if choices := re.fullmatch(r"<(.*?)>: (.*)", text):
        text = f"{choices[2]} One of: {choices[1].replace('|', ', ')}."
    text = re.sub(r"(?<![\w`-])--\w+(=\w+)?", r"`\g<0>`", text)
    is_unset = flag.default is False or flag.default in (None, "", [])
    return _item(f"`--{flag.name}`" + ("" if is_unset else f" (`{flag.default}`)"), text)


def _python_page() -> Iterator[str]:
    yield "# Python names"
    for module in map(importlib.import_module, _MODULES):
        yield f"## {module.__name__}"
        named = {name: getattr(module, name) for name in module.__all__}
        for name in sorted(named, key=lambda name: inspect.isclass(named[name])):
            yield from _entry(name, named[name])


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if anchor := _FLAGS_AS_ARGUMENTS.get(name):
        yield from _markdown(_split_attributes(value)[0])
        yield f"Its arguments are listed under [Flags](flags.md#{anchor})."
        return
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if not is_error and name not in _MADE_BY_THE_LIBRARY:
        yield f"`{name}{_signature(value)}`"
    yield from _markdown(value.__doc__)
    if not inspect.isclass(value):
        return
    documented = [key for key in vars(value) if key[0] != "_" and _is_documented(value, key)]
    for key in _MEMBERS.get(name, documented):
        member = getattr(value, key)
        signature = "" if isinstance(member, property) else _signature(member)
        first, *rest = _markdown(member.__doc__)
        yield _fill(f"**`{key}{signature}`**: {first}")
        yield from rest


def _is_documented(owner: type, key: str) -> bool:
    member = vars(owner)[key]
    is_code = inspect.isfunction(member) or isinstance(member, property | classmethod)
    return is_code and bool(member.__doc__)


def _signature(value: Any) -> str:
    """Returns the parameters with their defaults, but without `self` and annotations."""
    found = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters
    plain = [p.replace(annotation=p.empty) for p in found.values() if p.name != "self"]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(plain)))


def _split_attributes(value: Any) -> tuple[str, str]:
    head, _, attributes = inspect.cleandoc(value.__doc__).partition("\n\nAttributes:\n")
    return head, attributes


def _markdown(docstring: str) -> Iterator[str]:
    """Turns the paragraphs, examples and sections of a Google-style docstring into blocks."""
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        section = _SECTION.fullmatch(paragraph)
        if paragraph.startswith(("    ", "Example:\n")):
            code = textwrap.dedent(paragraph.removeprefix("Example:\n"))
            yield f"```py\n{code}\n```"
        elif not section or section["head"] == "Returns:":
            yield _fill(paragraph)
        elif section["head"] == "Raises:":
            errors = _items(section["body"]).items()
            yield _fill(" ".join(f"Raises `{error}`: {text}" for error, text in errors))
        else:
            yield _fill(section["head"].replace("Args:", "Arguments:"))
            yield "\n".join(_item(f"`{k}`", text) for k, text in _items(section["body"]).items())


def _items(body: str) -> dict[str, str]:
    entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
    return dict(entry.split(": ", 1) for entry in entries)


def _item(name: str, text: str) -> str:
    return _fill(f"- {name}: {text}", indent="  ")


def _fill(text: str, indent: str = "") -> str:
    # A line that began with + or > would start a list or a quotation. Code stays on one line.
    glued = re.sub(r" (?=[+>*-] |>)", "\0", " ".join(text.split()))
    glued = re.sub(r"`.*?`", lambda code: code[0].replace(" ", "\0"), glued)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(glued, 100, subsequent_indent=indent, **options).replace("\0", " ")


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

"""Loads the CRF functions of tensorflow-addons without importing the package.

`import tensorflow_addons` fails beside Keras 3, but its `text/crf.py` needs only two names from
outside, neither of them used by the likelihood. The file is run from the installed package with an
`import` of its own that supplies those two, so `sys.modules` and Keras are never touched.
"""

import builtins
import functools
import importlib.util
import types
from pathlib import Path
from typing import Any

import tensorflow as tf


def installed() -> bool:
    """Tells whether tensorflow-addons is there to be loaded."""
    return _source() is not None


@functools.cache
def load() -> types.ModuleType:
    """Returns `tensorflow_addons.text.crf`."""
    spec = importlib.util.spec_from_file_location("tensorflow_addons.text.crf", _source())
    if spec is None or spec.loader is None:
        raise ImportError("tensorflow-addons is not installed.")
    module = importlib.util.module_from_spec(spec)
    module.__dict__["__builtins__"] = {**vars(builtins), "__import__": _import}
    spec.loader.exec_module(module)
    module.__dict__["tf"] = tf
    return module


def _source() -> Path | None:
    spec = importlib.util.find_spec("tensorflow_addons")
    return Path(spec.origin).parent / "text" / "crf.py" if spec and spec.origin else None


class _Overlay:
    """A view of a module with some attributes added."""

    def __init__(self, module: Any, **attributes: Any) -> None:
        self._module = module
        vars(self).update(attributes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _import(name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "tensorflow_addons.utils.types":
        return types.SimpleNamespace(TensorLike=Any)
    if name == "tensorflow":
        layers = types.SimpleNamespace(AbstractRNNCell=object)
        return _Overlay(tf, keras=types.SimpleNamespace(layers=layers))
    return builtins.__import__(name, *args, **kwargs)

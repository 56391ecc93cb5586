"""Loads and calls a SavedModel by C++'s `LoadSavedModel`, as TF Serving does.

It needs only TensorFlow, so it can check an export under the server's own release:

    python tests/serving/native_loader.py VERSION_DIR TEXT [TEXT ...]
"""

import ctypes
import functools
import math
import sys
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf

LIBRARY = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
STRING_BYTES = 24  # The size of a `TF_TString`.


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


@functools.cache
def function(name, result):
    return ctypes.CFUNCTYPE(result)((f"TF_{name}", ctypes.CDLL(str(LIBRARY))))


def call(name, *arguments, result=c_void_p):
    """Calls `TF_name`. Every argument is a word, so Python's integers go as pointers."""
    bound = function(name, result)
    bound.argtypes = [c_void_p] * len(arguments)
    return bound(*arguments)


def checked(name, *arguments):
    status = call("NewStatus")
    answer = call(name, *arguments, status)
    if call("GetCode", status, result=c_int):
        raise RuntimeError(call("Message", status, result=c_char_p).decode())
    return answer


def array_of(kind, values):
    return (kind * len(values))(*values)


def to_tensor(strings):
    shape, size = array_of(c_int64, strings.shape), STRING_BYTES * strings.size
    tensor = call("AllocateTensor", tf.string.as_datatype_enum, shape, strings.ndim, size)
    for index, text in enumerate(strings.flat):
        place = call("TensorData", tensor) + STRING_BYTES * index
        call("StringInit", place)
        call("StringCopy", place, text, len(text))
    return tensor


def from_tensor(tensor):
    kind, data = tf.as_dtype(call("TensorType", tensor, result=c_int)), call("TensorData", tensor)
    axes = range(call("NumDims", tensor, result=c_int))
    shape = [call("Dim", tensor, axis, result=c_int64) for axis in axes]
    if kind != tf.string:
        raw = ctypes.string_at(data, kind.size * math.prod(shape))
        return np.frombuffer(raw, kind.as_numpy_dtype).reshape(shape)
    places = (data + STRING_BYTES * index for index in range(math.prod(shape)))
    strings = [
        ctypes.string_at(call("StringGetDataPointer", at), call("StringGetSize", at, result=c_int))
        for at in places
    ]
    return np.array(strings, object).reshape(shape)


class NativeServable:
    def __init__(self, version_dir):
        self.graph, buffer, tags = (
            call("NewGraph"),
            call("NewBuffer"),
            array_of(c_char_p, [b"serve"]),
        )
        options, path = call("NewSessionOptions"), bytes(Path(version_dir))
        self.session = checked(
            "LoadSessionFromSavedModel", options, None, path, tags, 1, self.graph, buffer
        )
        filled = ctypes.cast(buffer, POINTER(Buffer)).contents
        meta = tf.compat.v1.MetaGraphDef.FromString(ctypes.string_at(filled.data, filled.length))
        self.signatures = meta.signature_def

    def run(self, signature, inputs):
        own = self.signatures[signature]
        feeds, names = self.outputs(own.inputs[key] for key in inputs), list(own.outputs)
        fetches = self.outputs(own.outputs[name] for name in names)
        given = array_of(c_void_p, list(map(to_tensor, inputs.values())))
        taken = array_of(c_void_p, [None] * len(names))
        parts = feeds, given, len(given), fetches, taken, len(taken)
        checked("SessionRun", self.session, None, *parts, None, 0, None)
        return dict(zip(names, map(from_tensor, taken), strict=True))

    def outputs(self, infos):
        pairs = (info.name.encode().split(b":") for info in infos)
        found = [(call("GraphOperationByName", self.graph, op), int(index)) for op, index in pairs]
        return array_of(Output, found)


if __name__ == "__main__":
    texts = np.array([text.encode() for text in sys.argv[2:]], object)
    answer = NativeServable(sys.argv[1]).run("serving_default", {"text": texts})
    print(*(f"{name} {answer[name].tolist()}" for name in sorted(answer)), sep="\n")

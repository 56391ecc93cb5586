"""The gRPC side of `Client`: calls, retries and responses. Only this needs the extra `client`."""

import itertools
import math
import random
import re
import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import grpc
import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import get_model_metadata_pb2, model_pb2, predict_pb2
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfmtmd import errors
from tfmtmd.errors import ServerError, UserError
from tfmtmd.tagging.decoder import Found

_METADATA_FIELD = "signature_def"
_FIELDS = ("start", "end", "label", "score")
_TASK_AXIS = re.compile(r"task_(\d+)")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
_LONGEST_TIMEOUT = 1e6  # gRPC reads a deadline that overflows its clock as one that has passed.
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),  # By default 4 MB, which one long text's spans pass.
    # Only the named host is contacted: no proxy from the environment, no settings from DNS.
    ("grpc.enable_http_proxy", 0),
    ("grpc.service_config_disable_resolution", 1),
    # By default a channel waits up to two minutes to reconnect, and fails all requests meanwhile.
    ("grpc.initial_reconnect_backoff_ms", int(1000 * _FIRST_PAUSE)),
    ("grpc.max_reconnect_backoff_ms", int(1000 * _LONGEST_PAUSE)),
)
_HINTS = {
    "UNAVAILABLE": "Check that the server runs, and that this is its gRPC port.",
    "DEADLINE_EXCEEDED": "Raise the timeout, or send shorter texts.",
    "NOT_FOUND": "Check the model's name and version.",
    "UNIMPLEMENTED": "Check that this port is TF Serving's.",
}
_jitter = random.SystemRandom()  # Clients that were seeded alike must not retry in step.


class ServedModel(NamedTuple):
    """One version of a model. It has no tasks if it is not an export of tfmtmd."""

    version: int
    tasks: tuple[str, ...]
    domains: tuple[str, ...]
    unit: str

    @classmethod
    def read(cls, response: get_model_metadata_pb2.GetModelMetadataResponse) -> Self:
        packed = get_model_metadata_pb2.SignatureDefMap()
        response.metadata[_METADATA_FIELD].Unpack(packed)
        outputs = {n: s.outputs for n, s in packed.signature_def.items() if "text" in s.inputs}
        default = outputs.pop("serving_default", {})

        def position(task: str) -> tuple[int, str]:
            """The name of a count's batch axis gives it. Older exports have none."""
            axes = default[f"{task}_count"].tensor_shape.dim
            named = _TASK_AXIS.fullmatch(axes[0].name) if axes else None
            return int(named[1]) if named else 0, task

        tasks = tuple(sorted(_tasks_among(default), key=position))
        unit = (
            "word" if any("tokens" in s.inputs for s in packed.signature_def.values()) else "char"
        )
        return cls(response.model_spec.version.value, tasks, tuple(sorted(outputs)), unit)

    def has(self, task: str | None, domain: str | None) -> bool:
        return task in (None, *self.tasks) and domain in (None, *self.domains)

    def choose_tasks(self, task: str | None, domain: str | None) -> tuple[str, ...]:
        """Returns the tasks that a caller asks for. Raises `UserError` for an unknown name."""
        for kind, name, known in (("task", task, self.tasks), ("domain", domain, self.domains)):
            if name not in (None, *known):
                raise errors.unknown(kind, name, known)
        return self.tasks if task is None else (task,)


class Answer:
    """The response to one batch of texts."""

    def __init__(self, response: predict_pb2.PredictResponse) -> None:
        self._response = response
        self.tasks = _tasks_among(response.outputs)

    def is_from(self, model: ServedModel) -> bool:
        """A server that was started anew may give another model the same version."""
        version = self._response.model_spec.version.value
        return version == model.version and self.tasks == set(model.tasks)

    def found(self, task: str, scores: bool) -> Found:
        """Returns the spans of one of `tasks`, without their padding."""
        outputs = self._response.outputs
        counts, *padded = (_array(outputs[f"{task}_{name}"]) for name in ("count", *_FIELDS))
        kept = np.arange(padded[0].shape[1]) < counts[:, None]
        starts, ends, labels, probabilities = (values[kept].tolist() for values in padded)
        probabilities = probabilities if scores else [None] * len(probabilities)
        return Found(counts.tolist(), starts, ends, list(map(bytes.decode, labels)), probabilities)


class Connection:
    """A channel to one model on one server. `Client` describes the arguments."""

    def __init__(
        self,
        server: str,
        model_name: str,
        version: int | None,
        credentials: grpc.ChannelCredentials | None,
        timeout: float,
        retries: int,
    ) -> None:
        self._server = server
        self._spec = model_pb2.ModelSpec(name=model_name)
        if version is not None:
            self._spec.version.value = version
        self._timeout = min(timeout, _LONGEST_TIMEOUT)
        self._retries = retries
        target = f"dns:///{server}"  # Else a host named `unix` or `xds` would be read as a scheme.
        if credentials is None:
            self._channel = grpc.insecure_channel(target, _OPTIONS)
        else:
            self._channel = grpc.secure_channel(target, credentials, _OPTIONS)
        self._stub = PredictionServiceStub(self._channel)

    def __str__(self) -> str:
        return f"Model {self._spec.name!r} at {self._server}"

    def describe(self) -> ServedModel:
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=self._spec, metadata_field=[_METADATA_FIELD]
        )
        model = ServedModel.read(self._call(self._stub.GetModelMetadata, request))
        if not model.tasks:
            raise UserError(f"{self} is not an export of tfmtmd. Check the model's name.")
        return model

    def predict(self, texts: Sequence[bytes], domain: str | None) -> Answer:
        # No `output_filter`: the server warms up, and batches together, only like sets of outputs.
        request = predict_pb2.PredictRequest(model_spec=self._spec)
        request.model_spec.signature_name = domain or "serving_default"
        tensor = request.inputs["text"]
        tensor.dtype = tf.string.as_datatype_enum
        tensor.tensor_shape.dim.add(size=len(texts))
        tensor.string_val.extend(texts)
        return Answer(self._call(self._stub.Predict, request))

    def close(self) -> None:
        self._channel.close()

    def _call(self, method: grpc.UnaryUnaryMultiCallable, request: object) -> Any:
        pause = _FIRST_PAUSE
        for attempt in itertools.count(1):
            try:
                return method(request, timeout=self._timeout)
            except grpc.RpcError as error:
                status, details = error.code().name, " ".join((error.details() or "").split())
            if attempt > self._retries or not _is_transient(status, details):
                break
            time.sleep(pause * _jitter.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)
        tries = f" after {attempt} tries" if attempt > 1 else ""
        message = f"{self}: {status}{tries}: {details.removesuffix('.')}. {_HINTS.get(status, '')}"
        raise ServerError(message.rstrip(), status)


def _is_transient(status: str, details: str) -> bool:
    """Whether the server was out of reach, or had a full queue, or had no thread free.

    A request that ran out of time or of memory would do so again, and load the server once more.
    """
    no_thread = status == "RESOURCE_EXHAUSTED" and "Threadpool Exhausted" in details
    return status == "UNAVAILABLE" or no_thread


def _tasks_among(outputs: Collection[str]) -> set[str]:
    counted = (name.removesuffix("_count") for name in outputs if name.endswith("_count"))
    return {task for task in counted if all(f"{task}_{field}" in outputs for field in _FIELDS)}


def _array(tensor: TensorProto) -> np.ndarray:
    """Reads typed fields, or what a server with --enable_serialization_as_tensor_content sends."""
    if tensor.dtype != tf.string.as_datatype_enum:
        return tf.make_ndarray(tensor)
    shape = [axis.size for axis in tensor.tensor_shape.dim]
    strings = tensor.string_val[:] or _unpack_strings(tensor.tensor_content, math.prod(shape))
    return np.array(strings, object).reshape(shape)


def _unpack_strings(content: bytes, count: int) -> list[bytes]:
    """All lengths come first, as varints, and then all strings.

    `tf.make_ndarray` lacks this, and `tf.io.parse_tensor` would start TensorFlow's devices.
    """
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count:
        byte = content[position]
        position, length, shift = position + 1, length | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            lengths.append(length)
            length = shift = 0
    borders = itertools.accumulate(lengths, initial=position)
    return [content[start:end] for start, end in itertools.pairwise(borders)]

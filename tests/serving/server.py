"""A stand-in for TF Serving, for tests only: the official protos around a real export.

Statuses and texts follow the real server's source: `basic_manager.cc`, `predict_util.cc`,
`get_model_metadata_impl.cc`, and TensorFlow's `shared_batch_scheduler.h`.
"""

import collections
import contextlib
import http.server
import json
import threading
from concurrent import futures
from typing import NamedTuple

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2, predict_pb2, prediction_service_pb2_grpc

MAX_BATCH_SIZE = 256


class Refusal(Exception):
    """Ends a request. Its arguments are the name of a status and a text."""


class Servable(NamedTuple):
    """One version of a model."""

    session: tf.compat.v1.Session
    signatures: dict

    @classmethod
    def load(cls, folder):
        session = tf.compat.v1.Session(graph=tf.Graph())
        with session.graph.as_default():
            meta = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        return cls(session, dict(meta.signature_def))

    def run(self, name, inputs):
        if name not in self.signatures:
            raise Refusal("FAILED_PRECONDITION", f'Serving signature key "{name}" not found.')
        if (size := len(next(iter(inputs.values())))) > MAX_BATCH_SIZE:
            text = f"Task size {size} is larger than maximum input batch size {MAX_BATCH_SIZE}"
            raise Refusal("INVALID_ARGUMENT", text)
        signature = self.signatures[name]
        feed = {signature.inputs[key].name: value for key, value in inputs.items()}
        return self.session.run({key: out.name for key, out in signature.outputs.items()}, feed)


class Server(prediction_service_pb2_grpc.PredictionServiceServicer):
    """Serves one model named `tagger` on loopback, until it is stopped.

    Attributes:
        versions: The `Servable` of each version. Tests may change it at any time.
        faults: Each `Predict` first takes a function from here, if there is one, and calls it.
        requests: The last few `PredictRequest`s.
        as_content: Encode outputs as --enable_serialization_as_tensor_content does.
    """

    def __init__(self, servable, credentials=None):
        self.versions = {1: servable}
        self.faults = collections.deque()
        self.requests = collections.deque(maxlen=16)
        self.as_content = False
        self._pool = futures.ThreadPoolExecutor(8)
        options = [("grpc.max_receive_message_length", 2**31 - 1), ("grpc.so_reuseport", 0)]
        self._grpc = grpc.server(self._pool, options=options)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._grpc)
        if credentials:
            self.address = f"127.0.0.1:{self._grpc.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            self.address = f"127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}"
        self._grpc.start()

    def close(self):
        self._grpc.stop(None).wait()
        self._pool.shutdown()

    def refuse(self, status, text, times=1):
        def fault():
            raise Refusal(status, text)

        self.faults.extend([fault] * times)

    def find(self, name, version=None):
        versions = self.versions if name == "tagger" else {}
        chosen = max(versions, default=None) if version is None else version
        if chosen not in versions:
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise Refusal("NOT_FOUND", f"Servable not found for request: {wanted}")
        return chosen, versions[chosen]

    def GetModelMetadata(self, request, context):
        response = get_model_metadata_pb2.GetModelMetadataResponse()
        with _statuses(context):
            if request.metadata_field != ["signature_def"]:
                text = "GetModelMetadataRequest must specify at least one metadata_field"
                raise Refusal("INVALID_ARGUMENT", text)
            signatures = self._resolve(request.model_spec, response.model_spec).signatures
        packed = get_model_metadata_pb2.SignatureDefMap(signature_def=signatures)
        response.metadata["signature_def"].Pack(packed)
        return response

    def Predict(self, request, context):
        self.requests.append(request)
        response = predict_pb2.PredictResponse()
        with _statuses(context):
            if self.faults:
                self.faults.popleft()()
            servable = self._resolve(request.model_spec, response.model_spec)
            inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
            outputs = servable.run(request.model_spec.signature_name or "serving_default", inputs)
        for key, array in outputs.items():
            fill(response.outputs[key], array, self.as_content)
        return response

    def _resolve(self, asked, answered):
        version = asked.version.value if asked.HasField("version") else None
        answered.version.value, servable = self.find(asked.name, version)
        answered.name = asked.name
        return servable


@contextlib.contextmanager
def _statuses(context):
    try:
        yield
    except Refusal as refusal:
        context.abort(grpc.StatusCode[refusal.args[0]], refusal.args[1])


def fill(tensor, array, as_content):
    """Does what `Tensor::AsProtoField` does, or `Tensor::AsProtoTensorContent`."""
    tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    if not as_content:
        field = {"i": tensor.int_val, "f": tensor.float_val, "O": tensor.string_val}
        field[array.dtype.kind].extend(array.ravel().tolist())
    elif array.dtype == object:
        tensor.tensor_content = b"".join([*(_varint(len(s)) for s in array.flat), *array.flat])
    else:
        tensor.tensor_content = array.tobytes()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


@contextlib.contextmanager
def rest_port(server):
    """Yields an address that answers `:predict` for texts, in the documented row format."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name = self.path.removeprefix("/v1/models/").removesuffix(":predict")
            inputs = {"text": np.array([text.encode() for text in body["instances"]], object)}
            try:
                outputs = server.find(name)[1].run(body["signature_name"], inputs)
                rows = zip(*(array.tolist() for array in outputs.values()), strict=True)
                answer = {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]}
                self.send_response_only(200)
            except Refusal as refusal:
                answer = {"error": refusal.args[1]}
                self.send_response_only(
                    {"NOT_FOUND": 404, "DEADLINE_EXCEEDED": 504}.get(refusal.args[0], 400)
                )
            self.end_headers()
            self.wfile.write(json.dumps(answer, default=bytes.decode).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as rest:
        threading.Thread(target=rest.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{rest.server_port}"
        finally:
            rest.shutdown()

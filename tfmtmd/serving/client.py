"""Tags raw text with an export that TF Serving serves."""

import importlib.util
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from tfmtmd.errors import ServerError, UserError, list_texts
from tfmtmd.serving.configs import MODEL_NAME
from tfmtmd.tagging.results import TaggedText, spans_by_text
from tfmtmd.text.rules import to_utf8

if TYPE_CHECKING:
    import grpc

    from tfmtmd.serving.client_connection import ServedModel

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\da-f:.]+\]):(\d{1,5})", re.ASCII | re.IGNORECASE)
_PADDED_BYTES_PER_REQUEST = 1 << 17
_MAX_STARTS = 3  # A call starts again if the model's tasks change during it.


class Client:
    """A model on a TF Serving server, with the `tag` method of `Tagger`. Threads may share one.

    It connects at the first call, and needs the extra `client`.

    Example:
        with Client("localhost:8500") as client:
            print(client.tag(["鲁迅在北京大学讲课。"], task="ner"))

    Args:
        server: The gRPC port, as HOST:PORT.
        model_name: The model's name on the server.
        version: The version to use; by default the latest that the server has at each request.
        credentials: For TLS, what `grpc.ssl_channel_credentials` returns; by default plain text.
        timeout: The seconds that one request may take. A call may make many requests.
        retries: How often to repeat a request while the server is out of reach or busy.
        batch_size: The most texts in one request.
    """

    def __init__(
        self,
        server: str,
        model_name: str = MODEL_NAME,
        *,
        version: int | None = None,
        credentials: "grpc.ChannelCredentials | None" = None,
        timeout: float = 60.0,
        retries: int = 4,
        batch_size: int = 64,
    ) -> None:
        address = _ADDRESS.fullmatch(server)
        if not address or not 0 < int(address[1]) < 1 << 16:
            raise UserError(
                f"The server {server!r} is not HOST:PORT. Name its gRPC port, as in localhost:8500."
            )
        if not timeout > 0:
            raise UserError(f"The timeout must be above 0 seconds; received {timeout}.")
        _check_count("version", 0 if version is None else version, least=0)
        _check_count("retries", retries, least=0)
        _check_count("batch_size", batch_size, least=1)
        if importlib.util.find_spec("tensorflow_serving") is None:
            raise UserError(
                "Calling a server needs TF Serving's protos: pip install tensorflow-serving-api, "
                "or install tfmtmd with its extra `client`."
            )
        from tfmtmd.serving.client_connection import Connection

        self._connection = Connection(server, model_name, version, credentials, timeout, retries)
        self._batch_size = batch_size
        # What the server last said. Threads replace it whole, and check each answer against it.
        self._model: ServedModel | None = None

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks of the model that is served now, in its own order."""
        return self._describe().tasks

    @property
    def domains(self) -> tuple[str, ...]:
        """Its domains, in alphabetical order."""
        return self._describe().domains

    @property
    def unit(self) -> str:
        """What it reads: "char" or "word"."""
        return self._describe().unit

    def tag(
        self,
        texts: Iterable[str | bytes],
        task: str | None = None,
        domain: str | None = None,
        scores: bool = True,
    ) -> list[TaggedText]:
        """Returns the spans of each text, as `Tagger.tag` does.

        Args:
            texts: Strings of any length, or UTF-8. Offsets into bytes count the code points of
                `text.decode(errors="replace")`, which reads invalid sequences as the server does.
            task: One of `tasks`; by default all.
            domain: One of `domains`; by default the model's own.
            scores: Give each span its probability. The server computes it either way.

        Raises:
            UserError: The model has no such task or domain.
            ServerError: A request failed, and was not worth repeating or failed each time.
        """
        texts = list_texts(texts, str, bytes)
        for _ in range(_MAX_STARTS):
            if (tagged := self._try_to_tag(texts, task, domain, scores)) is not None:
                return tagged
        raise ServerError(
            f"{self._connection} keeps changing its tasks. Let all replicas serve one version.",
            "ABORTED",
        )

    def close(self) -> None:
        """Ends the connection, and any request that is under way."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _describe(self) -> "ServedModel":
        model = self._model = self._connection.describe()
        return model

    def _try_to_tag(
        self, texts: Sequence[str | bytes], task: str | None, domain: str | None, scores: bool
    ) -> list[TaggedText] | None:
        """Returns None if the server has meanwhile changed to a model with other tasks."""
        model = self._model
        if model is None or not model.has(task, domain):
            model = self._describe()
        tasks = model.choose_tasks(task, domain)
        encoded = list(map(_encode, texts))
        tagged: dict[int, TaggedText] = {}
        for rows in _batches(list(map(len, encoded)), self._batch_size):
            try:
                answer = self._connection.predict([encoded[row] for row in rows], domain)
            except ServerError as error:
                if error.status == "FAILED_PRECONDITION":  # The domain may be gone.
                    self._describe().choose_tasks(task, domain)
                raise
            if not answer.is_from(model):
                model = self._describe()
                if model.choose_tasks(task, domain) != tasks or not answer.tasks >= set(tasks):
                    return None
            found = [answer.found(name, scores) for name in tasks]
            spans = spans_by_text([_decode(texts[row]) for row in rows], tasks, found)
            tagged.update(zip(rows, spans, strict=True))
        return [tagged[row] for row in range(len(texts))]


def _batches(sizes: Sequence[int], most: int) -> Iterator[list[int]]:
    """Groups the indices of texts, shortest first.

    Each row of an answer is padded to the longest, so a text counts as much as the longest in its
    batch. A huge text travels alone.
    """
    rows: list[int] = []
    for row in sorted(range(len(sizes)), key=sizes.__getitem__):
        if rows and (len(rows) == most or (len(rows) + 1) * sizes[row] > _PADDED_BYTES_PER_REQUEST):
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _encode(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else to_utf8(text)


def _decode(text: str | bytes) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise UserError(f"`{name}` must be a whole number from {least} up; received {value!r}.")

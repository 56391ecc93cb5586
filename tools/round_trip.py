"""Takes the output of `tag` through a real doccano and a real Label Studio, and reads it back.

    python tools/round_trip.py [--doccano=VENV] [--label_studio=VENV]

Each tool needs a virtual environment of its own; docs/development.md says how to make them. It
runs on the loopback interface in a temporary folder, with telemetry and update checks off. No
browser is driven: what an annotator would do there is sent to the tool's API.
"""

import contextlib
import io
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import requests
from absl import flags

import tfmtmd
from tfmtmd import TaggedSpan, UserError
from tfmtmd.cli import command
from tfmtmd.tagging import writers

_NAMES = {"Ada": "PER", "दिल्ली": "LOC", "Oslo": "LOC", "北京": "LOC"}
_TEXTS = (
    "👨‍👩‍👧 ❤️ Ada\r\nवह दिल्ली में है",
    "😀 Ada flew\r\nto Oslo today",
    "好开心😀今天在北京玩",
    "No names here",
)
# The first text's spans, by the splitter that doccano's pages use for grapheme clusters.
_CLUSTERS = [[4, 7, "PER"], [11, 14, "LOC"]]
_LABELS = '<Labels name="label" toName="text"><Label value="PER"/><Label value="LOC"/></Labels>'
_PATIENCE = 300  # Seconds.


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("doccano", None, "A virtual environment that has doccano.", values)
    flags.DEFINE_string("label_studio", None, "One that has Label Studio.", values)


def _spans(text: str) -> list[TaggedSpan]:
    found = ((text.find(name), name, label) for name, label in _NAMES.items() if name in text)
    return [
        TaggedSpan(task="ner", start=at, end=at + len(name), label=label, text=name, score=0.9)
        for at, name, label in sorted(found)
    ]


def _tagged(writer: writers.Writer, texts: Sequence[str] = _TEXTS) -> str:
    records = (writers.Record(n, text, _spans(text)) for n, text in enumerate(texts, 1))
    return writer.head + "".join(map(writer.write, records)) + writer.foot


def _check(what: str, path: Path, texts: Sequence[str] = _TEXTS) -> None:
    """CSV and CoNLL do not keep a text's white space, so only the spans are compared."""
    found = [[(s.text, s.label) for s in each.spans] for each in tfmtmd.read(path)]
    wanted = [[(s.text, s.label) for s in _spans(text)] for text in texts]
    if sorted(found) != sorted(wanted):
        raise UserError(f"{what}: read {found}, and not {wanted}.")
    print(f"{what}: {sum(map(len, found))} spans in {len(found)} texts came back.", flush=True)


def _wait(what: str, attempt: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(requests.ConnectionError):
            if result := attempt():
                return result
        time.sleep(0.5)
    raise UserError(f"Waited {_PATIENCE} seconds for {what}.")


class _Tool:
    """A tool's programs, and its API on a free port."""

    def __init__(self, venv: str, folder: Path, stack: contextlib.ExitStack) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._bin, self.folder, self._stack = Path(venv, "bin").absolute(), folder, stack
        self.session, self.env = stack.enter_context(requests.Session()), dict(os.environ)
        self.session.trust_env = False  # No proxy.

    def start(self, program: str, *args: str) -> subprocess.Popen[bytes]:
        log = self._stack.enter_context((self.folder / "log").open("ab"))
        line = [str(self._bin / program), *args]
        process = subprocess.Popen(line, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def run(self, program: str, *args: str) -> None:
        if self.start(program, *args).wait():
            raise UserError(f"{program} failed:\n{(self.folder / 'log').read_text()[-2000:]}")

    def __call__(self, method: str, path: str, **request: Any) -> requests.Response:
        url = f"http://127.0.0.1:{self.port}/{path}"
        answer = self.session.request(method, url, timeout=_PATIENCE, **request)
        if not answer.ok:
            raise UserError(f"{method} {path} gave {answer.status_code}: {answer.text[:500]}")
        return answer


def _doccano(tool: _Tool) -> None:
    password = secrets.token_hex()
    tool.env |= {
        "DOCCANO_HOME": str(tool.folder),
        "SECRET_KEY": secrets.token_hex(),
    }
    tool.run("doccano", "init")
    tool.run("doccano", "createuser", f"--password={password}")
    tool.start("doccano", "task", "--concurrency=1")
    # `doccano webserver` would listen on every interface.
    serve = "import backend.cli, config.wsgi, waitress; waitress.serve(config.wsgi.application, "
    tool.start("python", "-c", f"{serve}listen='127.0.0.1:{tool.port}')")
    login = {"username": "admin", "password": password}
    token = _wait("doccano", lambda: tool("POST", "v1/auth/login/", json=login)).json()["key"]
    tool.session.cookies.clear()
    tool.session.headers["Authorization"] = f"Token {token}"

    def finish(task: requests.Response) -> str:
        path = f"v1/tasks/status/{task.json()['task_id']}"
        _wait("doccano's queue", lambda: tool("GET", path).json()["ready"])
        return task.json()["task_id"]

    def round_trip(name: str, lines: str, **options: bool) -> Path:
        kind = {"project_type": "SequenceLabeling", "resourcetype": "SequenceLabelingProject"}
        made = tool(
            "POST", "v1/projects", json={"name": name, "description": name} | kind | options
        )
        project = f"v1/projects/{made.json()['id']}"
        file = {"filepond": ("tagged.jsonl", lines.encode())}
        upload = tool("POST", "v1/fp/process/", files=file, data={"filepond": "{}"}).text
        columns = {"column_data": "text", "column_label": "label", "encoding": "utf_8"}
        job = {"format": "JSONL", "task": "SequenceLabeling", "uploadIds": [upload]} | columns
        finish(tool("POST", f"{project}/upload", json=job))
        task = finish(
            tool("POST", f"{project}/download", json={"format": "JSONL", "exportApproved": False})
        )
        archive = zipfile.ZipFile(
            io.BytesIO(tool("GET", f"{project}/download?taskId={task}").content)
        )
        return Path(archive.extract(archive.namelist()[0], tool.folder / name))

    lines = _tagged(writers.Writer(writers.doccano_line))
    _check("doccano", round_trip("plain", lines))
    clusters = json.dumps({"text": _TEXTS[0], "label": _CLUSTERS})
    _check(
        "doccano, by graphemes", round_trip("graphemes", clusters, grapheme_mode=True), _TEXTS[:1]
    )


def _label_studio(tool: _Tool) -> None:
    token = secrets.token_hex(20)
    off = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
    off |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": "", "SENTRY_RATE": "0"}
    tool.env |= off | {"XDG_DATA_HOME": str(tool.folder), "XDG_CONFIG_HOME": str(tool.folder)}
    tool.start(
        *(
            "label-studio",
            "start",
            "--no-browser",
            "--internal-host=127.0.0.1",
            f"--port={tool.port}",
        ),
        *(f"--data-dir={tool.folder}", "--username=admin@example.org", f"--user-token={token}"),
        *(f"--password={secrets.token_hex()}", "--enable-legacy-api-token"),
    )
    tool.session.headers["Authorization"] = f"Token {token}"
    _wait("Label Studio", lambda: tool("GET", "health"))

    def new_project(text_options: str = "") -> str:
        config = f'<View>{_LABELS}<Text name="text" value="$text" {text_options}/></View>'
        made = tool("POST", "api/projects", json={"title": "round trip", "label_config": config})
        return f"api/projects/{made.json()['id']}"

    def tasks(project: str) -> list[dict[str, Any]]:
        return tool("GET", f"{project}/tasks").json()

    def export(project: str, kind: str) -> Path:
        (path := tool.folder / f"export.{kind}").write_bytes(
            tool("GET", f"{project}/export?exportType={kind}").content
        )
        return path

    project, predicted = new_project(), _tagged(writers.label_studio_tasks())
    tool("POST", f"{project}/import", files={"file": ("tagged.json", predicted.encode())})
    for task in tasks(project):  # An annotator accepts each prediction.
        result = task["predictions"][0]["result"]
        tool("POST", f"api/tasks/{task['id']}/annotations", json={"result": result})
    for kind in ("JSON", "JSON_MIN", "CSV", "TSV"):
        _check(f"Label Studio, {kind}", export(project, kind))
    # Its CoNLL has a token for each run between spaces, which loses the edges of Chinese names.
    rows = (path := export(project, "CONLL2003")).read_text("utf-8").split("\n\n")
    path.write_text("\n\n".join(row for row in rows if "北京" not in row), "utf-8")
    _check("Label Studio, CONLL2003", path, [text for text in _TEXTS if "北京" not in text])

    project = new_project('valueType="url"')
    upload = {"files": {"file": ("notes.txt", _TEXTS[0].encode())}}
    tool("POST", f"{project}/import?commit_to_project=false", **upload)
    ids = [each["id"] for each in tool("GET", f"{project}/file-uploads?all=true").json()]
    tool("POST", f"{project}/reimport", json={"file_upload_ids": ids, "files_as_tasks_list": False})
    result = json.loads(predicted)[0]["predictions"][0]["result"]
    for region in result:
        del region["value"]["text"]  # The page leaves it out for such a text.
    tool("POST", f"api/tasks/{tasks(project)[0]['id']}/annotations", json={"result": result})
    path = export(project, "JSON")
    for upload_file in tool.folder.glob("media/upload/*/*.txt"):  # As the refusal advises.
        path.with_name(upload_file.name).write_bytes(upload_file.read_bytes())
    _check("Label Studio, a text by its address", path, _TEXTS[:1])


def _run(values: flags.FlagValues) -> None:
    trips: Mapping[str, Callable[[_Tool], None]] = {
        "doccano": _doccano,
        "label_studio": _label_studio,
    }
    if not any(values[name].value for name in trips):
        raise UserError("Give --doccano=VENV, --label_studio=VENV, or both.")
    for name, trip in trips.items():
        if venv := values[name].value:
            with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
                trip(_Tool(venv, Path(folder), stack))


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _run, args)


if __name__ == "__main__":
    sys.exit(main())

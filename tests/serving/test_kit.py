"""The files in `export/` agree with each other and with an export, and the examples run."""

import http.server
import json
import re
import string
import threading
from pathlib import PurePosixPath

import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.conftest import ROOT
from tests.serving.answers import assert_example_agrees, run_example
from tests.serving.server import Refusal, Servable, rest_port

KIT = ROOT / "export"
PORTS = {"grpc": 8500, "http": 8501}


def flags_of(words):
    return dict(word.removeprefix("--").partition("=")[::2] for word in words)


def stages(**arguments):
    """The Dockerfile's instructions. As under classic Docker, an image's ENV beats an ARG."""
    text = (KIT / "Dockerfile").read_text().replace("\\\n", "")
    values = dict(re.findall(r"^ARG (\w+)=(.*)", text, re.MULTILINE)) | arguments
    for stage in re.split(r"^(?=FROM)", text, flags=re.MULTILINE)[1:]:
        own = values | ({"MODEL_NAME": "model"} if "tensorflow/serving" in stage else {})
        yield re.findall(r"^([A-Z]+) (.*)", string.Template(stage).substitute(own), re.MULTILINE)


@pytest.fixture(scope="module")
def image():
    return dict([*stages()][-1])


@pytest.fixture(scope="module")
def services():
    text = re.sub(r"\$\{\w+:-(\w+)\}", r"\1", (KIT / "compose.yaml").read_text())
    return yaml.safe_load(text)["services"]


@pytest.fixture(scope="module")
def model(served_export):
    """The entry in an export's `models.config`."""
    config = text_format.Parse((served_export / "models.config").read_text(), ModelServerConfig())
    (entry,) = config.model_config_list.config
    return entry


def assert_serves(flags, model, export_dir, batches=False):
    """Checks the flags of a server that runs in the model's folder, where `export_dir` is."""
    assert ("enable_batching" in flags) == ("batching_parameters_file" in flags) == batches
    named = [("model_config", "models"), ("batching_parameters", "batching")]
    for flag, name in named[: 1 + batches]:
        path = PurePosixPath(model.base_path, flags[f"{flag}_file"]).relative_to(model.base_path)
        assert path.stem == name
        assert (export_dir / path).is_file()


def test_the_image_serves_an_export(image, model, served_export):
    program, *words = json.loads(image["ENTRYPOINT"])
    flags = flags_of(words)
    assert program == "tensorflow_model_server"
    assert image["COPY"].split()[1:] == ["models.config", "batching.config", "./"]
    assert_serves(flags, model, served_export)
    exposed = image["EXPOSE"].split()
    assert [flags["port"], flags["rest_api_port"]] == exposed == list(map(str, PORTS.values()))


def test_the_image_has_the_versions_where_the_config_looks_for_them(model):
    for arguments, wanted in [({}, model.base_path), ({"MODEL_NAME": "zh"}, "/models/zh")]:
        copies = [x.split() for stage in stages(**arguments) for op, x in stage if op == "COPY"]
        assert copies[0] == [".", f"{wanted}/"]
        assert (copies[1][0], *copies[1][-2:]) == ("--from=export", "/models/", "/models/")


@pytest.mark.parametrize(("name", "suffix"), [("cpu", ""), ("gpu", "-gpu")])
def test_compose_serves_an_export(services, image, model, served_export, name, suffix):
    service = services[name]
    assert (service["image"], service["user"]) == (image["FROM"] + suffix, image["USER"])
    assert service["environment"] == {"MODEL_NAME": model.name}
    assert service["volumes"][0]["target"] == model.base_path
    assert service["ports"] == [f"127.0.0.1:{port}:{port}" for port in PORTS.values()]
    assert ("deploy" in service) == (name == "gpu")
    advised = flags_of(re.findall(r"--\w+=\d+", (served_export / "models.config").read_text()))
    assert flags_of(service["command"]).items() > advised.items() != set()
    assert_serves(flags_of(service["command"]), model, served_export, batches=name == "gpu")


def test_a_server_that_is_not_the_owner_can_read_an_export(served_export, tmp_path):
    """Its files are as open as the umask allows, and not as closed as temporary ones are."""
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    for path in [served_export, *served_export.rglob("*")]:
        usual = tmp_path / ("folder" if path.is_dir() else "file")
        assert path.stat().st_mode & 0o005 == usual.stat().st_mode & 0o005, path


def test_kubernetes_runs_the_image(image, model):
    deployment, service = yaml.safe_load_all((KIT / "kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    labels = pod["metadata"]["labels"]
    assert pod["spec"]["shareProcessNamespace"]  # So that SIGTERM reaches the server.
    assert deployment["spec"]["selector"]["matchLabels"] == service["spec"]["selector"] == labels
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == PORTS
    assert {port["targetPort"]: port["port"] for port in service["spec"]["ports"]} == PORTS
    assert "{runAsUser}:{runAsGroup}".format(**pod["spec"]["securityContext"]) == image["USER"]
    metadata = {"path": f"/v1/models/{model.name}/metadata", "port": "http"}
    assert container["startupProbe"]["httpGet"] == metadata
    assert container["readinessProbe"]["httpGet"] == metadata


def test_one_release_of_the_server_is_named_everywhere(image):
    pages = [*(ROOT / "docs").glob("*.md"), ROOT / "README.md", KIT / "Dockerfile"]
    text = "".join(page.read_text("utf-8") for page in pages)
    tags = re.findall(r"(?:tensorflow/serving:|TAG=)(\d[\d.]*\d)", text)
    assert {f"tensorflow/serving:{tag}" for tag in tags} == {image["FROM"]}


@pytest.mark.parametrize("script", ["call_grpc.py", "call_rest.py"])
def test_an_example_prints_the_spans_or_the_servers_words(server, served_tagger, capsys, script):
    assert not re.search(r"^(import|from) tfmtmd", (KIT / script).read_text(), re.MULTILINE)
    with rest_port(server) as rest:
        address = rest if script == "call_rest.py" else server.address
        assert_example_agrees(script, address, served_tagger, capsys)
        with pytest.raises(SystemExit, match=r"Servable not found for request: Latest\(other\)"):
            run_example(script, address, "other", "ab")


def test_the_rest_example_sends_no_empty_request_and_explains_a_timeout(server, monkeypatch):
    def late(*_):
        raise Refusal("DEADLINE_EXCEEDED", "Timed out waiting for notification.")

    monkeypatch.setattr(Servable, "run", late)
    with rest_port(server) as rest:
        run_example("call_rest.py", rest, "tagger")
        with pytest.raises(SystemExit, match=r"Timed out .* raise --rest_api_timeout_in_ms"):
            run_example("call_rest.py", rest, "tagger", "ab")


def test_the_rest_example_names_a_proxys_error():
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(504)

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request).start()
        with pytest.raises(SystemExit, match="answered 504 Gateway Timeout, and not in JSON"):
            run_example("call_rest.py", f"127.0.0.1:{proxy.server_port}", "tagger", "ab")

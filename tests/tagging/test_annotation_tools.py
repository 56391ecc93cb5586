"""What `tag` prints for doccano and Label Studio. tools/round_trip.py runs the tools themselves."""

import json

import pytest

import tfmtmd
from tests.conftest import ROOT
from tfmtmd import Tagger, tag

RUN = ROOT / "tests/stored/v2_char/run"
TEXTS = ["😀今天去北京", " ", "李白"]


@pytest.fixture
def printed(tmp_path, capsys):
    def printed(format):
        (tmp_path / "raw").write_text("\n".join(TEXTS), "utf-8")
        flags = [f"--model_dir={RUN}", f"--input={tmp_path}/raw", "--task=seg"]
        assert not tag.main([*flags, f"--output_format={format}"])
        return capsys.readouterr().out

    return printed


def spans(items):
    return [[(s.start, s.end, s.label) for s in own] for own in items]


@pytest.mark.parametrize("format", ["doccano", "label_studio"])
def test_accepted_predictions_read_back(printed, tmp_path, format):
    (tmp_path / "export").write_text(printed(format).replace('"predictions"', '"annotations"'))
    examples = tfmtmd.read(tmp_path / "export", format="doccano" if format == "doccano" else None)
    assert spans(each.spans for each in examples) == spans(Tagger.load(RUN).tag(TEXTS[::2], "seg"))


def test_doccano_counts_an_emoji_twice(printed):
    assert json.loads(printed("doccano").splitlines()[0])["label"][-1][1] == len(TEXTS[0]) + 1

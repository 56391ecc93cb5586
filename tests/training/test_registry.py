import pytest

from tfmtmd.training.prepare.builders import BuiltCorpus


@pytest.mark.parametrize("name", ["sample/seg_news", "sample/ner_social"])
def test_parsing_records_in_batches_gives_what_tfds_decodes(name, tmp_path, monkeypatch):
    built = BuiltCorpus(name, None, str(tmp_path))
    with monkeypatch.context() as patch:
        patch.delattr(BuiltCorpus, "_decoded")
        parsed = built.read("train")
    monkeypatch.setattr(built, "_has_plain_records", lambda _: False)
    assert parsed == built.read("train")
    assert len(parsed) > 100

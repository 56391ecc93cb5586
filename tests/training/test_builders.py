import pytest
import tensorflow_datasets as tfds

from tfmtmd.training.prepare.builders import BuiltCorpus


@pytest.mark.parametrize("name", ["sample/seg_news", "sample/ner_social"])
def test_parsing_records_in_batches_gives_what_tfds_decodes(name, tmp_path):
    parsed = BuiltCorpus(name, None, str(tmp_path)).read("train")
    decoded = tfds.as_numpy(tfds.load(name, split="train", data_dir=tmp_path, download=False))
    assert len(parsed) > 100
    for sentence, example in zip(parsed, decoded, strict=True):
        spans = example["spans"]
        assert sentence.text == example["text"].decode()
        labels = [label.decode() for label in spans["label"]]
        assert list(sentence.spans) == list(zip(spans["start"], spans["end"], labels, strict=True))

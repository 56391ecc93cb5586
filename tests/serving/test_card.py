import json
import re

from tests import support
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.io import files
from tfmtmd.model.stored import opened
from tfmtmd.serving.card import make_card
from tfmtmd.training.settings import Settings


def test_the_card_of_a_run_has_its_labels_and_scores_and_no_local_path(trained, chinese):
    with opened(trained) as model:
        card = make_card(model.config, trained, "gpu", "tagger")
    f1 = files.read_json(trained / "metrics.json")["datasets"]["ner_social"]["test"]["f1"]
    assert re.search(rf"^\| ner_social \| test \| .* \| {f1:.2f} \|$", card, re.MULTILINE)
    assert "| ner | social | ner_social | `LOC` |" in card
    assert "| seg_news, train | your own file `seg.txt` |" in card
    assert "`--target=gpu`" in card
    assert str(chinese[0].parent.parent) not in card
    assert json.loads(re.search("-d '(.*)'", card)[1])["signature_name"] in model.config.domains


def test_terms_come_from_the_builders_and_other_resources_are_named(tmp_path):
    specs = [
        "task=ner,domain=social,tfds=weibo_ner/revised",
        "task=seg,domain=news,tfds=unheard_of,test_tfds=sighan2005/pku",
    ]
    settings = Settings.create(
        dataset=tuple(map(Dataset.parse, specs)),
        embeddings="/private/chars.vec",
        lexicon=("jieba", "/private/a|b.txt"),
    )
    run = {"format_version": 2, "settings": settings.to_json(), "fingerprints": {}}
    files.write_json(tmp_path / "run.json", run)
    card = make_card(support.random_model().config, tmp_path, "cpu", "tagger")
    for part in (
        "golden-horse) | The labels are under CC BY-SA 3.0",
        "| For non-commercial use only. |",
        "| `unheard_of` | See its TFDS builder. |",
        "| vectors | your own file `chars.vec` |",
        "| word list | the list in the `jieba` package |",
        r"`a\|b.txt`",
    ):
        assert part in card
    assert "private" not in card


def test_a_continued_model_is_under_the_terms_of_the_runs_before_it(tmp_path):
    earlier = support.settings_for(
        Dataset("seg", "news", tfds="sighan2005/pku"), init_from="/private/a"
    )
    own = support.settings_for(Dataset("ner", "law", train="law.conll"), init_from="/private/b")
    run = {"format_version": 3, "settings": own.to_json(), "fingerprints": {}}
    files.write_json(tmp_path / "run.json", run)
    files.write_json(tmp_path / "lineage.json", [earlier.to_json(), None])
    card = make_card(support.random_model().config, tmp_path, "cpu", "tagger")
    assert "| ner_law, train | your own file `law.conll` |" in card
    assert re.search(r"\| seg_news, earlier model \|.*For non-commercial use only", card)
    assert "| training, earlier model | no record | Unknown. |" in card
    assert "private" not in card


def test_a_bare_model_says_what_is_unknown(tmp_path):
    card = make_card(support.random_model("word").config, tmp_path, "tpu", "tagger")
    assert "no readable record of its training" in card
    assert "no readable `metrics.json`" in card
    assert "`news_tokens`, `social_tokens`" in card


def test_records_that_cannot_be_read_cost_only_their_sections(tmp_path, caplog):
    for name in ("run.json", "metrics.json"):
        (tmp_path / name).write_text('{"mine": 1}')
    card = make_card(support.random_model().config, tmp_path, "cpu", "tagger")
    assert card.count("no readable") == caplog.text.count("description lacks a part") == 2

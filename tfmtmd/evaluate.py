"""Scores a model on datasets, or a file of predictions against gold labels.

    python -m tfmtmd.evaluate --model_dir=DIR [--dataset=...] [--split=dev] [--baseline=DIR]
    python -m tfmtmd.evaluate --gold=FILE --predicted=FILE [--strict]

Without --dataset, a model is scored on the datasets that it was trained with. Without --gold, the
last two columns of --predicted are the gold and the predicted tag, as for conlleval. Both forms
take --json and --report=FILE.html.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from tfmtmd.cli import command, settings_flags
from tfmtmd.corpus import partial
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.formats import FORMATS, counting
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.lines import read_lines
from tfmtmd.report.page import page
from tfmtmd.scoring.files import score_files
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.tables import metrics_table, score_table

_MODEL_FLAGS = ("model_dir", "baseline", "dataset", "split", "unseen", "manual_dir", "data_dir")
_FILE_FLAGS = ("predicted", "gold", "strict", "format", "annotates", "offsets")


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote.", values)
    flags.DEFINE_string(
        "baseline", None, "The folder of a second model, to test the difference in F1.", values
    )
    settings_flags.define(values, only=_MODEL_FLAGS)
    command.define_precision(values)
    flags.DEFINE_enum("split", "test", ["train", "dev", "test"], "The split to score.", values)
    flags.DEFINE_boolean(
        "unseen", False, "Leave out the sentences that also occur in the training set.", values
    )
    flags.DEFINE_string("gold", None, "A file of gold labels.", values)
    flags.DEFINE_string("predicted", None, "A file of predictions.", values)
    flags.DEFINE_boolean(
        "strict", False, "Leave out ill-formed spans, which conlleval repairs.", values
    )
    flags.DEFINE_string(
        "annotates", None, "The only labels that --gold looked for, such as PER,LOC.", values
    )
    flags.DEFINE_enum("format", None, FORMATS, "Both files' format; by default detected.", values)
    flags.DEFINE_enum(
        "offsets", None, list(counting.NAMED), "How --gold counts them, as for a dataset.", values
    )
    flags.DEFINE_boolean(
        "all_levels",
        False,
        "Score the tasks that share a text together, against all levels of nested spans.",
        values,
    )
    flags.DEFINE_string("encoding", None, "The encoding of all three files.", values)
    flags.DEFINE_string("words", None, "The training words, one a line, for OOV recall.", values)
    flags.DEFINE_boolean("json", False, "Print JSON instead of a table.", values)
    flags.DEFINE_string("report", None, "Also write an HTML page of scores and errors.", values)


def _evaluate(values: flags.FlagValues) -> None:
    for_model, for_files = (
        [n for n in group if values[n].present]
        for group in ((*_MODEL_FLAGS, "precision"), _FILE_FLAGS)
    )
    if for_model and for_files:
        raise UserError(
            f"--{for_model[0]} is for scoring a model and --{for_files[0]} for scoring files. "
            "Give one of them."
        )
    if not for_model and not for_files:
        raise UserError("Give --model_dir to score a model, or --predicted to score a file.")
    if values.all_levels and (values.report or (for_files and not values.gold)):
        raise UserError("--all_levels needs a model or --gold, and gives no --report.")
    _check_report(values.report, [values.gold, values.predicted, values.words])
    words = None
    if values.words:
        words = {line.strip() for line in read_lines(values.words, values.encoding)}
    print(_score_files(values, words) if for_files else _score_model(values, words))


def _score_files(values: flags.FlagValues, words: set[str] | None) -> str:
    command.require(values, "predicted")
    named = values.annotates
    score = score_files(
        values.gold,
        values.predicted,
        strict=values.strict,
        format=values.format,
        encoding=values.encoding,
        known_words=words,
        annotates=None if named is None else partial.parse_labels(named, "--annotates"),
        counting=values.offsets,
        all_levels=values.all_levels,
    )
    mode = "strict" if values.strict else "conlleval"
    name = f"all ({mode} mode)"
    if values.report:
        facts = {"predicted": values.predicted, "gold": values.gold or values.predicted}
        facts |= {"annotates": named} if named else {}
        text = page(values.predicted, facts, {name: Outcome(score)})
        files.write_text(files.locate(values.report), text)
    if values.json:
        return json.dumps({"mode": mode, **score.to_json()}, ensure_ascii=False, indent=2)
    return score_table({name: score.to_json()})


def _score_model(values: flags.FlagValues, words: set[str] | None) -> str:
    command.require(values, "model_dir")
    if values.encoding and words is None:
        raise UserError("A dataset's encoding is given as encoding= in its --dataset.")
    specs = [Dataset.parse(text) for text in values.dataset]
    command.start_tensorflow()
    from tfmtmd.training.evaluation import Evaluator

    evaluator, split = Evaluator(values.model_dir, values.baseline, values.precision), values.split
    corpora = evaluator.corpora(specs, split, values.manual_dir, values.data_dir)
    if values.report:  # A student without labelled data still has its teacher to be shown beside.
        corpora = [c for c in corpora if not c.has_teacher or c.has_labels or c.labelled(split)]
    specs = [corpus.spec for corpus in corpora]
    _check_report(values.report, [path for spec in specs for path in spec.files])
    options = {"words": words, "unseen": values.unseen, "probabilities": bool(values.report)}
    if values.all_levels:
        outcomes = evaluator.nested_outcomes(corpora, split, values.unseen)
    else:
        outcomes = {c.spec.name: evaluator.outcome(c, split, **options) for c in corpora}
    if values.report:
        _report_model(values, specs, outcomes)
    metrics = {"datasets": {name: {split: its.to_json()} for name, its in outcomes.items()}}
    if values.json:
        return json.dumps(metrics, ensure_ascii=False, indent=2)
    return metrics_table(metrics, by_label=True)


def _report_model(
    values: flags.FlagValues, specs: Sequence[Dataset], outcomes: dict[str, Outcome]
) -> None:
    from tfmtmd.training.folder import RunFolder

    folders = {"model": values.model_dir}
    if values.baseline:
        folders["baseline"] = values.baseline
    facts = folders | {f"dataset {spec.name}": str(spec) for spec in specs}
    if values.unseen:
        facts["left out"] = "the sentences that also occur in the training set"
    named = {f"{name} {values.split}": outcome for name, outcome in outcomes.items()}
    histories = {role: RunFolder(folder).read_history() for role, folder in folders.items()}
    text = page(
        values.model_dir, facts, named, histories, RunFolder(values.model_dir).read_comparison()
    )
    files.write_text(files.locate(values.report), text)


def _check_report(report: str | None, inputs: Sequence[str | None]) -> None:
    if report is None:
        return
    path = files.locate(report)
    if not isinstance(path, Path) or path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--report must name a local file that ends in .html; received {report!r}.")
    read = map(files.locate, filter(None, inputs))
    files.check_writable(path, [p for p in read if isinstance(p, Path) and p.is_file()])


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _evaluate, args)


if __name__ == "__main__":
    sys.exit(main())

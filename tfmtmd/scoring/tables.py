"""Lays scores out as text."""

from collections.abc import Mapping
from typing import Any

from tfmtmd.io.tables import align

_SCORES = {"precision": "precision", "recall": "recall", "f1": "F1"}
_EXTRAS = {"oov_rate": "OOV rate", "oov_recall": "OOV recall"}
_COUNTS = ("gold", "predicted")
_COMPARISON = ("baseline F1", "difference", "95% interval", "p")


def metrics_table(metrics: Mapping[str, Any], by_label: bool) -> str:
    """Lays out the content of a `metrics.json`."""
    scores = {
        f"{name} {split}": score
        for name, splits in metrics["datasets"].items()
        for split, score in splits.items()
    }
    return score_table(scores, by_label)


def score_table(scores: Mapping[str, Mapping[str, Any]], by_label: bool = True) -> str:
    """Gives each named score, as `Score.to_json` writes it, a row, and its labels one each."""
    shown = _SCORES | (_EXTRAS if any("oov_rate" in score for score in scores.values()) else {})
    compared = any("baseline" in score for score in scores.values())
    counts = [*_COUNTS, *["unscored"] * any("unscored" in score for score in scores.values())]

    def row(name: str, score: Mapping[str, Any], baseline: Mapping[str, Any] | None) -> list[str]:
        percents = (f"{score[key]:.2f}" if key in score else "" for key in shown)
        cells = [name, *percents, *(str(score.get(key, "")) for key in counts)]
        if compared:
            cells += [f"{baseline['f1'] if baseline else 0:.2f}"]
            cells += difference_cells(**score["difference"])
        return cells

    rows = [["", *shown.values(), *counts, *_COMPARISON * compared]]
    for name, score in scores.items():
        rows.append(row(name, score, score.get("baseline")))
        if by_label and len(labels := score["labels"]) > 1:
            theirs = score["baseline"]["labels"] if compared else {}
            rows += [row(f"  {label}", labels[label], theirs.get(label)) for label in labels]
    return align(rows)


def difference_cells(value: float, low: float, high: float, p: float) -> list[str]:
    """Formats a `Difference`: its value, its interval and its p-value."""
    return [f"{value:+.2f}", f"{low:+.2f} to {high:+.2f}", "<0.001" if p < 0.001 else f"{p:.3f}"]

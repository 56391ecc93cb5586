"""Puts the sections of a report together."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

from tfmtmd.io import markup
from tfmtmd.report import charts, excerpts, tables
from tfmtmd.report.elements import name, note, table
from tfmtmd.scoring.comparison import Comparison
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.scoring.outcome import Outcome


def page(
    subject: str,
    facts: Mapping[str, str],
    outcomes: Mapping[str, Outcome],
    histories: Mapping[str, Sequence[Epoch]] | None = None,
    comparison: Comparison | None = None,
) -> str:
    """Returns the whole report. The same arguments give the same text.

    Args:
        subject: The model or the file that was scored.
        facts: What a reader needs to score it again.
        outcomes: By the name of each dataset.
        histories: By "model" and "baseline"; None if files were scored.
        comparison: If the model had a teacher.
    """
    style = resources.files("tfmtmd.report").joinpath("style.css").read_text("utf-8")
    entries = (f"<dt>{name(key)}</dt><dd>{name(value)}</dd>\n" for key, value in facts.items())
    parts = [markup.head(f"Scores of {subject}", style), f"<dl>\n{''.join(entries)}</dl>\n"]
    anchors = {title: f"dataset{number}" for number, title in enumerate(outcomes, 1)}
    if len(outcomes) > 1:
        links = {f'<a href="#{anchors[t]}">{name(t)}</a>': its for t, its in outcomes.items()}
        parts.append(tables.overview(links))
        parts.append(note('The <a href="#model">learning curves</a> come last.'))
    if comparison:
        parts += _teaching(comparison)
    for title, outcome in outcomes.items():
        parts.append(f'<h2 id="{anchors[title]}">{name(title)}</h2>\n')
        parts += (f"<h3>{heading}</h3>\n{body}" for heading, body in _sections(outcome))
    for role, history in (histories or {}).items():
        parts.append(f'<h2 id="{role}">Learning curves of the {role}</h2>\n')
        parts.append(charts.learning_curves(history))
    return "".join([*parts, markup.FOOT])


def _teaching(comparison: Comparison) -> Iterator[str]:
    head, *rows = ([name(cell) for cell in row] for row in comparison.rows())
    yield '<h2 id="teacher">Teacher and student</h2>\n'
    yield table("scores", head, rows) + note("As measured at the end of training, on its machine.")
    yield "<h3>Sentences to label next</h3>\n"
    if comparison.file:
        yield note(f"The raw ones on which the two differ most, as in {name(comparison.file)}.")
    yield excerpts.disputes(comparison.differences)


def _sections(outcome: Outcome) -> Iterator[tuple[str, str]]:
    yield "Scores", tables.by_label(outcome)
    if outcome.baseline:
        yield "Against the baseline", tables.comparison(outcome, outcome.baseline)
    yield "Confusion", tables.confusion(outcome.score)
    if outcome.probabilities:
        yield "Calibration", charts.calibration(outcome)
    yield "Errors", excerpts.errors(outcome)
    if outcome.baseline:
        yield "Where the models differ", excerpts.disagreements(outcome, outcome.baseline)

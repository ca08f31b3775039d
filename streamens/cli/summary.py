"""The summary of a replay, for a person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from streamens.cli.terminal import plain_console, printable
from streamens.errors import first_few
from streamens.evaluation import money_wording, review_wording
from streamens.evaluation.positive import (
    before_first_label,
    chance,
    listed_points,
    threshold_text,
)
from streamens.evaluation.summary import (
    AnomalyFigures,
    Cluster,
    CurvePoint,
    IncidentFigures,
    MoneyFigures,
    PredictionFigures,
    RegressionFigures,
    ReviewFigures,
    Summary,
    largest,
    ratio,
    worth_showing,
)
from streamens.evaluation.wording import (
    amount,
    cohesion,
    counted,
    decimal,
    error_size,
    money,
    percent,
    r_squared,
    time_to_detect,
)

BAR = 20  # characters, at a precision of 100%

# Longer lists are cut, to keep the summary near one screen. --json has the rest.
MOST_LINES = 5
MOST_VOTERS = 40
MOST_NAMES = 8
MOST_CLUSTERS = 10
LONGEST_ID = 20
BY_MODEL = "model", "let through"


Section = tuple[str, list[RenderableType | None]]  # it is left out if it has no part


def print_summary(summary: Summary, details: bool = False) -> None:
    """The answer comes first. Without `details` it is meant to fit a screen."""
    console = plain_console()
    with console.capture() as captured:
        if summary.failure:
            console.print(Text(printable(summary.failure), style="bold red"), "", sep="\n")
        for title, parts in _sections(summary, details):
            if shown := [part for part in parts if part]:
                console.print(Text(title, style="bold"))
                console.print(Padding(Group(*shown), (0, 0, 0, 2), expand=False))
                console.print()
        console.print(Text(_closing(summary, details), style="dim"))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _closing(summary: Summary, details: bool) -> str:
    verb = "Replayed" if summary.complete else "Stopped after"
    records = counted(summary.records, "record")
    records += f" and {counted(summary.repeats, 'repeat')}" if summary.repeats else ""
    closing = f"{verb} {records} in {summary.seconds:,.1f} s"
    if not details:
        return f"{closing}; {summary.rejected:,} rejected. `replay --details` says more."
    rate = f" ({summary.records_per_second:,.0f} a second)" if summary.records_per_second else ""
    return f"{closing}{rate}; {summary.rejected:,} rejected"


def _sections(summary: Summary, details: bool) -> Iterator[Section]:
    broken = [*summary.broken_fields.values()]
    yield "Broken input", [*_lines(broken, len(broken))]
    if (incidents := summary.incidents) and summary.records:
        yield (
            f"Incidents: {incidents.opened:,} opened, {incidents.still_open:,} still open",
            _incidents(incidents),
        )
    if summary.records and not summary.failure:
        yield from _classification(summary, details)
    if (regression := summary.regression) and regression.judged:
        yield f"Regression: {regression.judged:,} judged", _regression(regression)
    if summary.clusters:
        yield f"Clusters: {len(summary.clusters):,}", _clusters(summary.clusters)
    if (anomaly := summary.anomaly) and summary.records:
        alerts = f"{counted(anomaly.alerts, 'alert')} ({percent(anomaly.alert_rate)} of records)"
        yield f"Anomalies: {alerts}", [_anomaly(anomaly), *(_voters(summary) if details else [])]
    if summary.drifts:
        yield f"Drift: {counted(summary.drifts, 'event')}", [_drifts(summary, MOST_LINES if details else 2)]
    yield "Assumed", [Text(printable(" ".join(summary.assumptions)))]
    if details:
        yield "Fields", [_fields(summary), *_field_notes(summary)]
        yield "Counts", [_counts(summary)]
    rejections = [f"{each.place}: {each.cause}" for each in summary.rejections]
    more = "--rejections FILE lists them all"
    yield f"Rejected: {counted(summary.rejected, 'row')}", [*_lines(rejections, summary.rejected, more)]
    warnings = [each for each in summary.warnings if each not in broken]
    warnings += () if details else _losses(summary)
    yield "Warnings", [Text(printable(warning), style="yellow") for warning in warnings]


def _losses(summary: Summary) -> Iterator[str]:
    """What the details would say of data that went unused."""
    if unreadable := [f"{each.name} ({each.unreadable:,})" for each in summary.fields if each.unreadable]:
        yield f"Unreadable cells were taken as missing: {first_few(unreadable, MOST_NAMES)}."
    if summary.over_cap:
        yield f"Past a cap: {_tally(summary.over_cap)}."


def _classification(summary: Summary, details: bool) -> Iterator[Section]:
    if sums := money_wording.judged(summary):
        remarks = Text(" ".join(money_wording.remarks(sums)))
        yield money_wording.headline(sums), [remarks, _examples(sums, details)]
    if summary.money and (
        details or not sums or any(each.by not in BY_MODEL for each in summary.money.decided)
    ):
        yield "Decided by", _deciders(summary.money, details)
    if (prediction := summary.prediction) and prediction.judged:
        apart = Text(before_first_label(summary) or "")
        if positive := prediction.positive:
            figures = _grid(
                ("average precision", decimal(positive.average_precision)),
                ("precision", percent(positive.precision)),
                ("by chance", decimal(chance(prediction))),
                ("recall", percent(positive.recall)),
                *([("ROC AUC", decimal(positive.roc_auc)), ("", "")] if details else []),
            )
            curve = Group(" ", curve_table(positive.curve)) if positive.curve and details else None
            title = f"Positive class {printable(positive.name)}: {counted(positive.records, 'record')}"
            yield title, [figures, apart, curve]
        if details or not positive:
            classes = counted(len(prediction.classes), "class", "classes")
            title = f"Prediction: {prediction.judged:,} judged, {classes}"
            yield title, [_prediction(prediction), None if positive else apart]
    if summary.review:
        yield review_section(summary.review, details)


def _examples(figures: MoneyFigures, details: bool) -> Table | None:
    """The largest of each result, a line each; or with `details` several, in full."""
    first = {each.result: each for each in reversed(figures.examples)}
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "left"):
        table.add_column(justify=justify, no_wrap=True)
    table.add_column(overflow="fold")
    for each in figures.examples if details else reversed(first.values()):
        sum_of = money(each.amount) if figures.amount and each.amount is not None else ""
        why = Text(
            printable(money_wording.why(each)), no_wrap=not details, overflow=None if details else "ellipsis"
        )
        name = Text(printable(money_wording.name_of(each)))
        name.truncate(LONGEST_ID, overflow="ellipsis")
        table.add_row(Text(each.result, style="dim"), name, sum_of, each.action, why)
    return table if table.row_count else None


def _deciders(figures: MoneyFigures, details: bool) -> list[RenderableType | None]:
    rows = [(printable(by), f"{count} {done}") for by, done, count in money_wording.deciders(figures)]
    by_name: dict[str, list[str]] = defaultdict(list)
    for by, done in rows:
        by_name[by].append(done)
    listed, most = (
        [(by, ", ".join(done)) for by, done in by_name.items()],
        MOST_VOTERS if details else MOST_LINES,
    )
    return [_listing(listed[:most]), *_rest(len(listed) - most)]


def _prediction(figures: PredictionFigures) -> Table:
    return _grid(
        ("accuracy", percent(figures.accuracy)),
        ("macro F1", decimal(figures.macro_f1)),
        ("balanced accuracy", percent(figures.balanced_accuracy)),
        ("kappa", decimal(figures.kappa)),
        ("majority baseline", percent(figures.majority_accuracy)),
        ("kappa-temporal", decimal(figures.kappa_temporal)),
        ("no-change baseline", percent(figures.no_change_accuracy)),
        ("log loss", decimal(figures.log_loss)),
    )


def _regression(figures: RegressionFigures) -> list[RenderableType | None]:
    columns = (Column(name, min_width=9, justify="right") for name in ("MAE", "RMSE", "R²"))
    table = Table(Column(min_width=19), *columns, box=None, pad_edge=False, header_style="dim")
    rows = {"mean baseline": figures.mean_baseline, "last-value baseline": figures.last_value_baseline}
    table.add_row(
        "prediction", amount(figures.mae), amount(figures.rmse), r_squared(figures.r2), style="bold"
    )
    for name, errors in rows.items():
        table.add_row(name, amount(errors.mae), amount(errors.rmse), r_squared(errors.r2))
    if figures.coverage is None:
        return [table]
    width = amount(figures.interval_width)
    return [table, Text(f"90% intervals held {percent(figures.coverage)} of labels; mean width {width}")]


def _incidents(figures: IncidentFigures) -> list[RenderableType | None]:
    kinds = Text(f"by kind: {_tally(figures.by_kind)}" if figures.opened else "none")
    if figures.true_incidents is None:
        return [kinds]
    against_truth = _grid(
        ("true incidents", f"{figures.true_incidents:,}"),
        ("false pages", f"{figures.false_pages:,}"),
        ("found", f"{figures.found:,}"),
        ("time to detect", time_to_detect(figures)),
    )
    return [kinds if figures.opened else None, against_truth]


def _anomaly(figures: AnomalyFigures) -> Table:
    if figures.anomalies is None:
        return _grid(("scored", f"{figures.scored:,}"), ("", ""))
    return _grid(
        ("scored", f"{figures.scored:,}"),
        ("true anomalies", f"{figures.anomalies:,}"),
        ("alerts' precision", percent(figures.precision)),
        ("average precision", decimal(figures.average_precision)),
        ("alerts' recall", percent(figures.recall)),
        ("ROC AUC", decimal(figures.roc_auc)),
    )


def _drifts(summary: Summary, most: int) -> Group:
    size = partial(error_size, is_numeric=summary.regression is not None)
    lines = [
        f"record {drift.record:,}: error {size(drift.error_before)} to {size(drift.error_after)}"
        + (f"; moved: {_names(drift.moved)}" if drift.moved else "")
        for drift in summary.drift_events
    ]
    return Group(*_lines(lines, summary.drifts, most=most))


def _voters(summary: Summary) -> list[RenderableType]:
    if not (voters := worth_showing(summary.voters)):
        return []
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("voter", min_width=18, overflow="fold")
    table.add_column("weight", justify="right", min_width=7)
    table.add_column("fires on", justify="right")
    if duplicated := any(voter.duplicates for voter in voters):
        table.add_column("near-duplicates", overflow="fold")
    for voter in voters[:MOST_VOTERS]:
        cells = [printable(voter.name), decimal(voter.weight), percent(voter.firing_rate)]
        table.add_row(*cells, *([_names(voter.duplicates, most=2)] if duplicated else []))
    return [" ", table, *_rest(len(voters) - MOST_VOTERS)]


def _clusters(clusters: Sequence[Cluster]) -> list[RenderableType | None]:
    table = Table("cluster", box=None, pad_edge=False, header_style="dim")
    table.add_column("share", justify="right", no_wrap=True)
    table.add_column("cohesion", justify="right", no_wrap=True)
    table.add_column("what sets it apart", overflow="fold")
    records = sum(each.records for each in clusters)
    for each in largest(clusters, MOST_CLUSTERS):
        traits = Text("\n".join(map(printable, each.traits)) or "nothing by itself")
        table.add_row(each.name, percent(ratio(each.records, records)), cohesion(each.cohesion), traits)
    return [table, *_rest(len(clusters) - MOST_CLUSTERS)]


def _fields(summary: Summary) -> Table | None:
    by_kind: dict[str, list[str]] = defaultdict(list)
    for key, name in summary.roles.items():
        if not (key == "event" and name.startswith("(")):  # a marker of ours, such as `(--labels)`
            by_kind[key.replace(".", " ")].append(name)
    for field in summary.fields:
        if field.name not in summary.roles.values():
            by_kind[field.kind].append(field.name)
    return _listing((kind, _names(names)) for kind, names in by_kind.items())


def _field_notes(summary: Summary) -> list[Text]:
    """The worst first: a cell that could not be read matters more than one that was empty."""
    notes = []
    for field in sorted(
        summary.fields, key=lambda field: (-field.unreadable, not field.note, -field.missing)
    ):
        counts = {"unreadable": field.unreadable, "missing": field.missing, "past the cap": field.over_cap}
        if remarks := "; ".join(filter(None, [_tally(counts), field.note])):
            notes.append(f"{field.name}: {remarks}")
    return _lines(notes, len(notes), most=2 * MOST_LINES)


def _counts(summary: Summary) -> Table | None:
    tallies = {
        "labels": _tally({"asked for": summary.label_requests or 0} | summary.label_outcomes),
        "feedback": _tally(summary.feedback_outcomes),
        "past a cap": _tally(summary.over_cap),
    }
    return _listing((name, printable(tally)) for name, tally in tallies.items() if tally)


def _grid(*figures: tuple[str, str]) -> Table:
    """Two named figures to a line, in the same columns in every section."""
    table = Table.grid(
        Column(min_width=18),
        Column(min_width=9, justify="right"),
        Column(min_width=23),
        Column(min_width=9, justify="right"),
    )
    for (first, value), (second, other) in zip(figures[::2], figures[1::2], strict=True):
        table.add_row(first, Text(value, style="bold"), f"      {second}", Text(other, style="bold"))
    return table


def _listing(rows: Iterable[tuple[str, str]]) -> Table | None:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table if table.row_count else None


def _lines(
    lines: Sequence[str], total: int, advice: str = "see --json", most: int = MOST_LINES
) -> list[Text]:
    return [*(Text(printable(line)) for line in lines[:most]), *_rest(total - most, advice)]


def _rest(count: int, advice: str = "see --json") -> list[Text]:
    return [Text(f"and {count:,} more ({advice})", style="dim")] if count > 0 else []


def _names(names: Sequence[str], most: int = MOST_NAMES) -> str:
    return printable(first_few(names, most))


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def curve_table(curve: list[CurvePoint]) -> Table:
    columns = (Column(name, justify="right") for name in ("threshold", "recall", "precision"))
    table = Table(*columns, "", box=None, pad_edge=False, header_style="dim")
    for point in listed_points(curve):
        bar = "#" * round(BAR * point.precision)
        table.add_row(threshold_text(point.threshold), percent(point.recall), percent(point.precision), bar)
    return table


def review_section(figures: ReviewFigures, details: bool) -> Section:
    caught = Text.assemble(
        "precision ",
        (percent(figures.precision), "bold"),
        f" ({figures.caught:,} of {figures.judged:,} with a label), recall ",
        (percent(figures.recall), "bold"),
    )
    header, rows = review_wording.other_budgets(figures)
    columns = (Column(name, justify="right", min_width=9) for name in header)
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*row)
    others: list[RenderableType] = [
        Text("Other budgets, each with a fixed threshold set in hindsight:"),
        table,
    ]
    return review_wording.headline(figures), [caught, *(others if rows and details else [])]

"""The study's parts: the cells of each, its tables, and the promises that it broke."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from statistics import fmean

from simulations import (
    answer_losses,
    choosing,
    clustered_groups,
    divergences,
    flags,
    floors,
    gates,
    groups,
    judges,
    latencies,
    plans,
    raters,
    structured,
    study,
)
from simulations.scenarios import BY_NAME, SCENARIOS, SIZES

MEAN_COVERAGE = (0.945, 0.965)


@dataclass(frozen=True)
class Part:
    cells: list
    """Each one's key, which starts with its scenario's name, and whether it needs real data."""
    simulate: Callable
    report: Callable


def _table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _percent(share):
    return "–" if share is None else f"{100 * share:.1f}"


def _shares(key):
    return lambda cell: _percent(getattr(cell, key))


def _width(part):
    def shown(cell):
        if (width := getattr(cell, f"{part}_width")) is None:
            return "–"
        missed = part in study.too_wide(cell, BY_NAME[cell.scenario])
        return f"**{width:.2f}**" if missed else f"{width:.2f}"

    return shown


_SCORES = {
    "Covers": _shares("score"),
    "Textbook": _shares("textbook_score"),
    "Width": _width("score"),
}
_DIFFERENCES = {
    "Covers": _shares("difference"),
    "Textbook": _shares("textbook_difference"),
    "Width": _width("difference"),
    "Power": _shares("power"),
    "Textbook's power": _shares("textbook_power"),
    "False verdicts": _shares("false_verdicts"),
    "Share retained": _shares("retained"),
}
_EXEMPT = {
    "Score": _shares("score"),
    "Textbook": _shares("textbook_score"),
    "Difference": _shares("difference"),
    "Textbook's": _shares("textbook_difference"),
    "False verdicts": _shares("false_verdicts"),
    "With a note": _shares("warned"),
}


def _by_size(cells, columns):
    rows = []
    for (name, metric), group in groupby(cells, lambda cell: (cell.scenario, cell.metric)):
        own = list(group)
        texts = [" ".join(map(shown, own)) for shown in columns.values()]
        rows.append(
            [
                name if metric == "score" else f"`{metric}`, {name}",
                ", ".join(str(cell.n) for cell in own),
                *(text if text.strip("– ") else "" for text in texts),
            ]
        )
    return _table(["Population", "n", *columns], rows)


def _comparisons(found, *, whole):
    cells = [cell for own in found.values() for cell in own]
    cells.sort(key=lambda cell: (list(BY_NAME).index(cell.scenario), cell.metric, cell.n))
    faults = [fault for c in cells for fault in study.broken_promises(c, BY_NAME[c.scenario])]
    held = [cell for cell in cells if cell.n > BY_NAME[cell.scenario].exempt_up_to]
    texts = [
        f"### One system's score\n\n{_by_size(held, _SCORES)}",
        f"### The difference of two\n\n{_by_size(held, _DIFFERENCES)}",
        f"### Exempt\n\n{_by_size([cell for cell in cells if cell not in held], _EXEMPT)}",
    ]
    if covered := [share for cell in held for share in (cell.score, cell.difference)]:
        texts.insert(
            0,
            f"{len(covered)} scores and differences are covered {fmean(covered):.1%} of the time "
            f"on average, and at least {min(covered):.1%}. False verdicts are at most "
            f"{max(cell.false_verdicts for cell in held):.1%}.",
        )
        if whole and not MEAN_COVERAGE[0] <= fmean(covered) <= MEAN_COVERAGE[1]:
            faults.append(f"the mean coverage is {fmean(covered):.2%}")
    return "\n\n".join(texts), faults


def _gates(found, **_):
    rows = [[name, _percent(share)] for (name,), share in found.items()]
    faults = [f for (name,), share in found.items() for f in gates.broken_promises(name, share)]
    return _table(["Error", "Runs"], rows), faults


def _floors(found, **_):
    rows = [
        [name, *(" ".join(_percent(found[name, n][key]) for n in floors.SIZES) for key in shares)]
        for (name, n), shares in found.items()
        if n == floors.SIZES[0]
    ]
    faults = [f for cell, shares in found.items() for f in floors.broken_promises(*cell, shares)]
    heads = ["Passes", "Textbook", "By score", "Power", "Textbook's power"]
    return _table([f"Population; n = {', '.join(map(str, floors.SIZES))}", *heads], rows), faults


def _plans(found, **_):
    rows = [[name, f"{n:,}", _percent(share)] for (name,), (n, share) in found.items()]
    faults = [f for (name,), own in found.items() for f in plans.broken_promises(name, own[1])]
    return _table(["Population", "Median n", "Found"], rows), faults


def _latencies(found, **_):
    keys = (*latencies.FIGURES, "power", "textbook_power", "false_verdicts")
    rows = [[*cell, *(_percent(shares[key]) for key in keys)] for cell, shares in found.items()]
    faults = [f for cell, shares in found.items() for f in latencies.broken_promises(*cell, shares)]
    heads = ["Mean", "Difference", "Median", "95th", "Power", "Textbook", "False verdicts"]
    return _table(["Population", "n", *heads], rows), faults


def _answer_losses(found, **_):
    rows = [[*cell, *map(_percent, shares.values())] for cell, shares in found.items()]
    faults = [f for c, shares in found.items() for f in answer_losses.broken_promises(*c, shares)]
    heads = ["Score", "Difference", "Power", "Textbook", "False verdicts", "With a note"]
    return _table(["Population", "n", *heads], rows), faults


def _groups(found, **_):
    rows = [[*cell, *map(_percent, shares.values())] for cell, shares in found.items()]
    faults = [f for cell, shares in found.items() for f in groups.broken_promises(*cell, shares)]
    heads = ["Score", "Difference", "Power", "Textbook", "False verdicts"]
    return _table(["Population", "n", *heads], rows), faults


def _structured(found, **_):
    """A row for each population, with a power that misses its target in bold."""
    figures, faults = {}, []
    for (name, n), shares in found.items():
        broken = structured.broken_promises(name, n, shares)
        texts = {key: _percent(share) for key, share in shares.items()}
        if any("power is" in fault for fault in broken):
            texts["power"] = f"**{texts['power']}**"
        figures.setdefault(name, {})[str(n)] = texts.values()
        faults += broken
    rows = [
        [name, ", ".join(own), *map(" ".join, zip(*own.values(), strict=True))]
        for name, own in figures.items()
    ]
    heads = ["Score", "Difference", "Power", "Textbook", "False verdicts"]
    return _table(["Population", "n", *heads], rows), faults


def _raters(found, **_):
    rows = [
        [name, figure, " ".join(_percent(found[name, n][figure]) for n in SIZES)]
        for name in dict.fromkeys(name for name, _ in found)
        for figure in found[name, SIZES[0]]
    ]
    faults = [f for key, shares in found.items() for f in raters.broken_promises(*key, shares)]
    return _table(["Population", "Figure", f"n = {', '.join(map(str, SIZES))}"], rows), faults


def _flags(found, **_):
    rows = [[name, *map(_percent, shares.values())] for (name,), shares in found.items()]
    faults = [f for (name,), shares in found.items() for f in flags.broken_promises(name, shares)]
    return _table(["Job", "The guesser is flagged", "A careful rater is"], rows), faults


def _calibration(found, **_):
    rows = [
        [*key, *(f"{_percent(covered)}, {width:.3f}" for covered, width in own)]
        for key, own in found.items()
    ]
    faults = [
        f"{name}, {labels} labels: covers {own[0][0]:.1%}"
        for (name, labels), own in found.items()
        if own[0][0] < judges.FLOOR
    ]
    heads = ["Corrected", "Textbook", "`--method padded`", "Labels alone", "Judge alone"]
    return _table(["Judge", "Labels", *heads], rows), faults


def _bias(name, n, replications):
    if name == "length control":
        return judges.length_control(n, replications)
    return judges.flagged(n, replications // 2)["any"]


def _biases(found, **_):
    rows, faults = [], []
    for (name, n), share in found.items():
        covers = name == "length control"
        what = "The win rate at equal length is covered" if covers else "A fair judge is flagged"
        rows.append([what, n, _percent(share)])
        if share < judges.FLOOR if covers else share > study.MOST_FALSE:
            faults.append(f"{what} {share:.1%} of the time on {n} items")
    return _table(["Event", "Items", "Runs"], rows), faults


_CHOOSING = {
    "pick-best": ["Benchmark", "Work", "Best kept", "Its score is covered"],
    "history": [
        *("Benchmark", "n", "Gain", "True gain", "Worth", "Width", "Covers"),
        *("Difference", "Its gain"),
    ],
    "winner": ["Systems, on 200 items", "Covers", "Plain", "Width", "All ranks hold"],
    "stopping": ["Benchmark", "Decided", "Items", "Covers", "Decided without it", "Items"],
    "sampled": ["Rate", "n of 500", "Score", "Difference", "Power", "Textbook", "False verdicts"],
    "plateau": ["Too late", "At the fourth", "Its bound holds", "A false gain by plain t tests"],
}


def _choosing(found, **_):
    def shown(key, value):
        if key.endswith("items"):
            return f"{value:.0f}"
        return f"{value:.2f}" if key.endswith(("gain", "worth", "width")) else _percent(value)

    tables = [
        _table(
            _CHOOSING[kind],
            [[*cell[1:], *map(shown, found[cell], found[cell].values())] for cell in cells],
        )
        for kind, cells in groupby(found, lambda cell: cell[0])
    ]
    faults = [f for cell, own in found.items() for f in choosing.broken_promises(cell, own)]
    return "\n\n".join(tables), faults


PARTS = {
    "Scores and differences": Part(
        [((s.name, n), s.real) for s in SCENARIOS for n in s.sizes],
        lambda name, n, replications: study.simulate(BY_NAME[name], n, replications, run_on=True),
        _comparisons,
    ),
    "Gates": Part(
        [((name,), False) for name in gates.SCENARIOS], partial(gates.simulate, run_on=True), _gates
    ),
    "Floors": Part(
        [((name, n), False) for name in floors.SCENARIOS for n in floors.SIZES],
        floors.simulate,
        _floors,
    ),
    "All of K tries": Part(
        [((name, n), False) for name in floors.ALL_OF_K for n in SIZES],
        floors.simulate_all_of_k,
        _groups,
    ),
    "Planned sizes": Part(
        [((name,), plan.real) for name, plan in plans.PLANS.items()], plans.simulate, _plans
    ),
    "Latency": Part(
        [((name, n), False) for name in latencies.SCENARIOS for n in SIZES],
        latencies.simulate,
        _latencies,
    ),
    "Perplexity of an answer": Part(
        [((name, n), False) for name in answer_losses.SCENARIOS for n in SIZES],
        answer_losses.simulate,
        _answer_losses,
    ),
    "Divergence from a baseline": Part(
        [((name, n), False) for name in divergences.SCENARIOS for n in SIZES],
        divergences.simulate,
        _groups,
    ),
    "Tags, speech, rankings, probabilities and label sets": Part(
        [
            ((name, n), name in structured.REAL)
            for name in structured.SCENARIOS
            for n in structured.OWN_SIZES.get(name, SIZES)
        ],
        structured.simulate,
        _structured,
    ),
    "Groups and a task's own aggregation": Part(
        [((name, n), False) for name, (*_, sizes) in groups.SCENARIOS.items() for n in sizes],
        groups.simulate,
        _groups,
    ),
    "Groups as clusters": Part(
        [((name, n), False) for name, sizes in clustered_groups.SCENARIOS.items() for n in sizes],
        clustered_groups.simulate,
        _groups,
    ),
    "Choosing among many": Part(choosing.CELLS, choosing.simulate, _choosing),
    "Ratings and agreement": Part(
        [((s.name, n), s.real) for s in raters.SCENARIOS for n in SIZES],
        lambda name, n, replications: raters.simulate(
            raters.BY_NAME[name], n, replications, run_on=True
        ),
        _raters,
    ),
    "Raters who stand apart": Part(
        [((name,), False) for name in flags.JOBS], flags.simulate, _flags
    ),
    "Judges with human labels": Part(
        [((name, n), name in judges.REAL) for name in judges.JUDGES for n in judges.LABELS],
        judges.calibration,
        _calibration,
    ),
    "Judges' biases": Part(
        [*((("length control", n), False) for n in SIZES), (("fair judges", 100), False)],
        _bias,
        _biases,
    ),
}

"""A pairwise judge's leanings: to the first answer, to the longer, and to its own family's."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from howsure.analysis.verdicts import finite_or_none, interval_fields
from howsure.core.errors import count
from howsure.core.findings import Estimate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.judging.series import length_lead
from howsure.judging.system_scores import VerdictScorer
from howsure.judging.verdicts import Question, Verdicts
from howsure.stats.corrections import adjust

_MAKERS = {
    "gpt": "gpt|chatgpt|o[134](?![a-z0-9])|openai|text-davinci",
    "claude": "claude|anthropic",
    "gemini": "gemini|gemma|palm|bard",
    "llama": "(?:meta-|code-?)?llama",
    "mistral": "mistral|mixtral|ministral|codestral",
    "qwen": "qwen|qwq",
    "t5": "(?:flan-)?t5",
}


def family_of(name: str, stated: Mapping[str, str]) -> str:
    """As the user states it; or a known maker's; or else the first word of the name."""
    last = stated.get(name, name).casefold().rpartition("/")[2]
    usual = (family for family, start in _MAKERS.items() if re.match(start, last))
    return next(usual, None) or (last if name in stated else re.split(r"(?<=[a-z])[^a-z]", last)[0])


@dataclass(frozen=True)
class _Leaning:
    """An estimate, and the note to give if it is shown to differ from no leaning."""

    estimate: Estimate
    p: float = math.nan
    code: str = ""
    message: str = ""


@dataclass(frozen=True)
class _Audit:
    verdicts: Verdicts
    judge: str
    said: Mapping[Question, Mapping[str, float]]
    labels: Mapping[Question, float]
    families: Mapping[str, str]
    options: Options

    def _mean(
        self,
        metric: str,
        rows: Sequence[tuple[str, float]],
        usual: Sequence[float] | None = None,
        *,
        tested: bool = True,
    ) -> _Leaning:
        """The mean of a share by item, tested against ½; or less the `usual` shares, against 0."""
        scorer, items = VerdictScorer(self.verdicts, self.options), [item for item, _ in rows]
        values = np.array([value for _, value in rows])
        found = scorer.mean(items, values, *([] if usual is None else [np.array(usual)]))
        p = (scorer.mean(items, values, 1 - values) if usual is None and tested else found).items.p
        estimate = Estimate(
            system=self.judge,
            task=self.verdicts.task,
            metric=metric,
            **interval_fields(found.items),
            level=self.options.level,
            n=found.n,
            clusters=found.clusters,
            method=found.items.method,
        )
        return _Leaning(estimate, p if tested else math.nan)

    def position(self) -> Iterator[_Leaning]:
        mine = grouped(
            (r for r in self.verdicts.readable if r.judge == self.judge), lambda r: r.question
        )
        shares = {
            question: [
                fmean(row.said or 0 for row in order)
                for order in grouped(rows, lambda r: r.a).values()
            ]
            for question, rows in sorted(mine.items())
        }
        if not shares:
            return
        first = self._mean("first_rate", [(q[0], fmean(own)) for q, own in shares.items()])
        same = [
            (q[0], float(math.isclose(sum(own), 1))) for q, own in shares.items() if len(own) == 2
        ]
        steady = [self._mean("consistency", same, tested=False)] if same else []
        said = [
            f"{self.judge} gives the answer shown first {_percent(first.estimate)} of the wins."
        ]
        if once := len(shares) - len(same):
            said.append(
                f"That is in its scores on the {count(once, 'pair')} shown in one order, unless "
                "there the first answers were better."
            )
        if len(same) >= once:
            said.append(
                f"It keeps its verdict after a swap on {_percent(steady[0].estimate)} of pairs."
            )
            erratic = (steady[0].estimate.value or 0) < 0.6
            said.append(
                "Do not trust it: the order decides too many of its verdicts."
                if erratic
                else "Averaging both orders cancels that, and pulls its win rates towards 50%."
            )
        yield replace(first, code="position-bias", message=" ".join(said))
        yield from steady

    def _towards(
        self, sides: Mapping[Question, bool], scores: Mapping[Question, float]
    ) -> list[float]:
        """Each question's share for its first system where `sides` says so, else its second."""
        return [scores[q] if first else 1 - scores[q] for q, first in sides.items()]

    def _mine(self, sides: Mapping[Question, bool]) -> list[tuple[str, float]]:
        shares = self._towards(sides, {q: self.said[q][self.judge] for q in sides})
        return list(zip((question[0] for question in sides), shares, strict=True))

    def _excess(
        self, metric: str, sides: Mapping[Question, bool], usual: Mapping[Question, float]
    ) -> _Leaning | None:
        shared = {question: first for question, first in sides.items() if question in usual}
        return (
            self._mean(metric, self._mine(shared), self._towards(shared, usual)) if shared else None
        )

    def length(self) -> Iterator[_Leaning]:
        """Longer answers may really be better, so where people's labels are there, they decide."""
        leads = {
            q: length_lead(self.verdicts, q) for q, own in self.said.items() if self.judge in own
        }
        if not (sides := {question: lead > 0 for question, lead in leads.items() if abs(lead) > 0}):
            return
        longer = self._mean("longer_rate", self._mine(sides))
        said = f"{self.judge} gives the longer answer {_percent(longer.estimate)} of the wins"
        if excess := self._excess("longer_excess", sides, self.labels):
            yield replace(longer, p=math.nan)
            # A judge that leans less than people do may only be noisy.
            leans = ((longer.estimate.value or 0) - 0.5) * (excess.estimate.value or 0) > 0
            yield replace(
                excess,
                p=excess.p if leans else 1.0,
                code="length-bias",
                message=f"{said}. Its share less the people's is {_points(excess.estimate)}.",
            )
        else:
            yield replace(
                longer,
                code="length-bias",
                message=f"{said}. Length may go with quality; --human shows if people lean alike.",
            )

    def kinship(self) -> Iterator[_Leaning]:
        """On pairs with one answer from its family. Judges of the rival's serve if no others do."""

        def family(name: str) -> str:
            return family_of(name, self.families)

        own = family(self.judge)
        kin = {name: family(name) for name in (*self.verdicts.systems, *self.verdicts.judges)}
        sides = {
            q: kin[q[1]] == own
            for q, by in self.said.items()
            if self.judge in by and (kin[q[1]] == own) != (kin[q[2]] == own)
        }

        def others(*, neutral: bool) -> dict[Question, float]:
            barred = {q: {kin[q[1]], kin[q[2]]} if neutral else {own} for q in sides}
            each = {
                q: [v for judge, v in self.said[q].items() if kin[judge] not in barred[q]]
                for q in sides
            }
            return {question: fmean(values) for question, values in each.items() if values}

        neutral = others(neutral=True)
        rivals = "the rival family's judges do, who may favour theirs"
        whom = "the other judges do" if neutral else rivals
        against = (
            ("self_preference", neutral or others(neutral=False), whom),
            ("self_preference_over_humans", self.labels, "the people do"),
        )
        for metric, usual, than in against:
            if found := self._excess(metric, sides, usual):
                message = (
                    f"{self.judge} favours its own family's answers by {_points(found.estimate)} "
                    f"more than {than}."
                )
                # A judge that is hard on its family shows no self-preference.
                p = found.p if (found.estimate.value or 0) > 0 else 1.0
                yield replace(found, p=p, code="self-preference", message=message)


def biases(
    verdicts: Verdicts, human: Verdicts | None, families: Mapping[str, str], options: Options
) -> tuple[list[Estimate], list[Note]]:
    """All the tests are corrected as one family, so fair judges get a note with probability α."""
    said, labels = verdicts.by_judge(soft=False), human.scores if human else {}
    audits = [_Audit(verdicts, judge, said, labels, families, options) for judge in verdicts.judges]
    found = [leaning for a in audits for leaning in (*a.position(), *a.length(), *a.kinship())]
    adjusted = adjust(np.array([leaning.p for leaning in found]), options.correction)
    estimates, notes = [], []
    for leaning, corrected in zip(found, adjusted.tolist(), strict=True):
        tested = not math.isnan(leaning.p)
        details = {"p": finite_or_none(leaning.p), "p_adjusted": corrected} if tested else {}
        estimates.append(replace(leaning.estimate, details=details))
        if corrected < options.alpha:
            notes.append(Note(leaning.code, leaning.message))
    return estimates, notes


def _percent(e: Estimate) -> str:
    limits = "" if e.low is None or e.high is None else f" [{100 * e.low:.0f}, {100 * e.high:.0f}]"
    return f"{e.value:.0%}{limits}"


def _points(e: Estimate) -> str:
    limits = (
        "" if e.low is None or e.high is None else f" [{100 * e.low:z.0f}, {100 * e.high:z.0f}]"
    )
    return f"{100 * (e.value or 0):z.0f} points{limits}"

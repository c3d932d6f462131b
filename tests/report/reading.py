"""What a browser shows of a report or of the viewer, and whether that is what the JSON says."""

import math
import re

import numpy as np
from pytest import approx

_FIGURES = """() => [...document.querySelectorAll("figure")].map((figure) => {
  const all = (selector, within = figure) => [...within.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const middle = (e) => [box(e).left + box(e).width / 2, box(e).top + box(e).height / 2];
  const origin = (dot) => [dot.getScreenCTM().e, dot.getScreenCTM().f];
  const text = (element) => element?.textContent.replaceAll("\\u00a0", " ") ?? "";
  const ticks = (selector, at) => all(selector).map((tick) => [text(tick), middle(tick)[at]]);
  return {
    caption: text(figure.querySelector("figcaption")),
    x: ticks(".tick:not(.y)", 0),
    y: ticks(".tick.y", 1),
    axes: [".x-name", ".y-name"].map((name) => text(figure.querySelector(name))),
    rows: all(".intervals tbody tr").map((row) => ({
      name: text(row.parentNode.querySelector("th")),
      series: text(row.querySelector(".series")),
      value: text(row.querySelector(".value")),
      said: text(row.querySelector(".said")),
      drawn: [
        ...all(".dot", row).map((dot) => origin(dot)[0]),
        ...all(".limits", row).flatMap((line) => {
          const ends = [line.x1, line.x2].map((x) => x.baseVal.value);
          return ends.map((x) => x + line.getScreenCTM().e);
        }),
      ],
    })),
    points: all(".point").map((p) => [text(all("title", p)[0]), ...origin(all(".dot", p)[0])]),
    bars: all(".count").map((bar) => box(bar).top),
    cells: all(".matrix").map((m) => all("tbody tr", m).map((row) => all("td", row).map(text))),
  };
})"""
_SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("body *")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
  .map((e) => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1)))"""
_MEASURES = {
    "first_rate": "prefers the first",
    "consistency": "same after a swap",
    "longer_rate": "prefers the longer",
    "agreement": "agrees with people",
    "cohen_kappa": "Cohen's kappa",
    "cohen_kappa_linear": "Cohen's kappa, linear",
    "cohen_kappa_quadratic": "Cohen's kappa, quadratic",
    "fleiss_kappa": "Fleiss' kappa",
}
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def figures_of(page):
    return page.evaluate(_FIGURES)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def smallest_text(page):
    """In pixels on the screen."""
    return page.evaluate(_SMALLEST_TEXT)


def along(ticks, name=""):
    """The function from a pixel to the value that the ticks give it, and one pixel's worth."""
    labels = [label.replace(",", "").replace("−", "-").replace("M", "e6") for label, _ in ticks]
    is_log = name.endswith("log scale")
    values = np.log(np.array(labels, float)) if is_log else np.array(labels, float)
    slope, start = np.polyfit([pixel for _, pixel in ticks], values, 1)
    return (lambda pixel: (math.exp if is_log else float)(start + slope * pixel)), abs(slope)


def labels_of(record):
    """Each (name, series) under which a row may stand for it."""
    system, task, part = record["system"], record["task"], record["slice"]
    if "baseline" in record:
        return {(part, "")} if part else {(f"{system} − {record['baseline']}", ""), (task, "")}
    measure = _MEASURES.get(record["metric"], f"Krippendorff's alpha, {record.get('scale')}")
    if record.get("of") == "judge":
        return {(measure, system), (measure, "")}
    if part:
        words = part.replace("date<", "before ").replace("date>=", "from ").removeprefix("overlap=")
        return {(part, system), (part, ""), (system, words)}
    return {(system, ""), (task, system), (task, ""), (measure, "")}


def stands_for(row, record):
    """A difference may be moved by its last digit, to be that of the two scores shown."""
    written = NUMBER.findall(row["value"])
    wanted = [record[key] for key in ("value", "low", "high")][: len(written)]
    if None in wanted or not written:
        return not written and record["value"] is None
    step = 10 ** -len(written[0].partition(".")[2])
    room = [1.5 if "baseline" in record else 0.5001, 0.5001, 0.5001]
    return any(
        all(
            abs(float(a) - times * b) <= r * step
            for a, b, r in zip(written, wanted, room, strict=False)
        )
        for times in (1, 100)
    )


def check_rows(figure, found):
    """Each row has the labels and the numbers of something in the JSON, and is drawn at those."""
    records = [*found["estimates"], *found["comparisons"]]
    value_at, pixel = along(figure["x"])
    for row in figure["rows"]:
        named = [r for r in records if (row["name"], row["series"]) in labels_of(r)]
        matching = [record for record in named if stands_for(row, record)]
        assert matching, (figure["caption"], row)
        asides = {r.get("verdict") or r.get("band") or _ranks(r) for r in matching}
        assert row["said"] in {*asides, "", "supported", "refuted"}
        written = NUMBER.findall(row["value"])
        step = 10 ** -len(written[0].partition(".")[2])
        drawn = list(map(value_at, row["drawn"][: len(written)]))
        assert drawn == approx(list(map(float, written)), abs=step + 1.5 * pixel), row


def _ranks(record):
    return "-".join(dict.fromkeys(str(record.get(key)) for key in ("rank_low", "rank_high")))


def check_page(page, found):
    """All its figures of intervals; it returns their rows."""
    figures = [figure for figure in figures_of(page) if figure["rows"]]
    for figure in figures:
        check_rows(figure, found)
    return [row for figure in figures for row in figure["rows"]]


def passages(element):
    """The name and the text of each that is not folded away."""
    return [
        tuple(
            each.evaluate("p => ['b', 'pre'].map((tag) => p.querySelector(tag)?.textContent ?? '')")
        )
        for each in element.locator(".passage:visible").all()
    ]

"""A section that `report` has never heard of is shown in every format."""

from dataclasses import dataclass

import pytest

from howsure import Result
from howsure.benchmarks.sections import ExportSection
from howsure.report.parts import say
from howsure.report.sections import Section


@dataclass(frozen=True)
class Weather(Section):
    key, heading, scored = "weather", "Forecast", False

    degrees: int

    def blocks(self, findings):
        yield say(f"It is {self.degrees} degrees.", "verdict")


RESULT = Result(sections=(Weather(21), ExportSection(["out.csv"])))


def test_fields_become_json_keys():
    assert RESULT.extra == {"weather": {"degrees": 21}, "exported": ["out.csv"]}
    assert list(RESULT.to_dict())[-2:] == ["weather", "exported"]


def test_extra_is_only_a_view():
    RESULT.extra["weather"]["degrees"] = 0
    assert RESULT.extra["weather"] == {"degrees": 21}
    with pytest.raises(AttributeError):
        RESULT.extra = {}


def test_the_first_section_leads_and_the_others_add_their_files():
    assert RESULT.to_text() == "It is 21 degrees.\n\nWrote out.csv."
    assert "## Forecast" in RESULT.to_markdown()
    for report in (RESULT.to_markdown(), RESULT.to_html(), RESULT.to_latex()):
        assert "It is 21 degrees." in report

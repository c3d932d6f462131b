"""A section that `report` has never heard of is shown in every format."""

from dataclasses import dataclass, replace

from howsure import Result
from howsure.evaluation.sections import ExportSection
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


def test_extra_follows_the_sections_and_keeps_what_a_user_adds():
    assert RESULT.extra["weather"] == {"degrees": 21}
    tagged = replace(RESULT, extra={"commit": "abc"})
    assert tagged.to_dict() == {**RESULT.to_dict(), "commit": "abc"}
    assert replace(tagged, sections=()).extra == {"commit": "abc"}


def test_the_first_section_leads_and_the_others_add_their_files():
    assert RESULT.to_text() == "It is 21 degrees.\n\nWrote out.csv."
    assert "## Forecast" in RESULT.to_markdown()
    for report in (RESULT.to_markdown(), RESULT.to_html(), RESULT.to_latex()):
        assert "It is 21 degrees." in report

"""The manual's examples run, and it names what the code does."""

import re

import pytest

from tests.kit import COMMANDS, ROOT

PAGES = {
    path.name: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
MANUAL = "\n".join(PAGES.values())
EXAMPLES = re.findall(r"```python\n(import howsure.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples_print_an_interval(code, capsys):
    exec(code, {})
    assert re.search(r"\[-?[\d.]+, [\d.]+\]", capsys.readouterr().out)


def test_every_option_is_documented_and_every_documented_one_exists():
    options = {
        name
        for command in COMMANDS.values()
        for p in command.params
        for name in (*p.opts, *p.secondary_opts)
        if name.startswith("--")
    }
    of_other_tools = {"--log", "--confidence", "--help", "--nworkers", "--nthreads", "--nodes"}
    of_other_tools |= {"--scheduler-file", "--ntasks-per-node"}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", MANUAL)) - of_other_tools == options


def test_every_note_code_is_listed():
    source = "\n".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    codes = set(re.findall(r'Note\(\s*"([a-z-]+)"', source))
    assert len(codes) > 30
    assert {code for code in codes if f"`{code}`" not in PAGES["results.md"]} == set()

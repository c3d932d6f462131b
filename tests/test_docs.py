"""The manual's examples run, and it names what the code does."""

import re
import subprocess
import sys

import pytest

import howsure
from docs import make_api
from howsure import testing
from howsure.bridge.selection import HarnessOptions
from howsure.core.settings import declared
from howsure.metrics.registry import METRICS, registered
from howsure.models.options import BACK_END_OPTIONS, FunctionOptions, GenerationOptions
from tests import workspace
from tests.kit import COMMANDS, ROOT, write

PAGES = {
    path.name: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
MANUAL = "\n".join(PAGES.values())
EXAMPLES = re.findall(r"```python\n(import howsure.*?)```", MANUAL, re.DOTALL)
EVERY_PAGE = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "example-plugin/README.md"]
each_page = pytest.mark.parametrize(
    "page", sorted(EVERY_PAGE), ids=lambda path: str(path.relative_to(ROOT))
)


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples_print_an_interval(code, capsys):
    exec(code, names := {})
    for name in filter(re.compile("test_").match, list(names)):
        names[name]()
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
    of_other_tools |= {"--scheduler-file", "--ntasks-per-node", "--size"}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", MANUAL)) - of_other_tools == options


def test_every_note_code_is_listed():
    source = "\n".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    codes = set(re.findall(r'(?:[Nn]ote|Caution)\(\s*"([a-z-]+)"', source))
    assert len(codes) > 30
    assert {code for code in codes if f"`{code}`" not in PAGES["results.md"]} == set()


def test_every_setting_is_listed():
    names = {*declared(GenerationOptions, FunctionOptions, *BACK_END_OPTIONS)}
    assert all(f"`{name}`" in PAGES["lm-eval.md"] for name in declared(HarnessOptions))
    for metric in METRICS.built_in:
        names |= registered(re.sub("K$", "1", metric)).parameters.keys() - {"k"}
    assert {name for name in names if f"`{name}`" not in PAGES["settings.md"]} == set()


def test_the_snippets_on_extending_make_one_program():
    program = "\n".join(workspace.save_modules(PAGES["extending.md"]))
    done = subprocess.run(
        [sys.executable, "-W", "error", write("program.py", program)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Brackets are 95% intervals") == program.count("print(") > 10


def test_the_api_reference_is_current_and_whole():
    assert PAGES["api.md"] == make_api.page(), "run make docs"
    names = {*howsure.__all__, *(f"testing.{name}" for name in testing.__all__)}
    assert names <= set(re.findall(r"^### `(.*)`$", PAGES["api.md"], re.MULTILINE))


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@each_page
def test_cited_source_paths_exist(page):
    """A file of code, a package, or anything in one of the repository's own folders."""
    text = re.sub(r"\[[^\]]*\]\(", "(", prose(page))  # a link's own target is checked above
    paths = re.findall(r"`([\w./]+\.py|\w+/(?:hf/)?|(?:src|tests|docs|\.ci)/[\w./]*)`", text)
    users_own = {"path/to/file.py", "runs/", *re.findall(r"# (\w+\.py)\n", page.read_text())}
    bases = (ROOT, ROOT / "src/howsure", ROOT / "tests/compatibility")
    lacking = {path for path in paths if not any((base / path).exists() for base in bases)}
    assert lacking - users_own == set()


def test_the_readme_lists_every_page():
    assert {name for name in PAGES if f"(docs/{name})" not in PAGES["README.md"]} == {"README.md"}


def test_the_architecture_has_every_package_and_follows_an_item_in_twelve_stops():
    page = PAGES["architecture.md"]
    packages = {path.parent.name for path in ROOT.glob("src/howsure/*/__init__.py")}
    assert {name for name in packages if f"`{name}/`" not in page} == set()
    stops = re.findall(r"^\d+\. .*", page, re.MULTILINE)
    assert 0 < len(stops) <= 12
    assert all(".py`" in stop for stop in stops)

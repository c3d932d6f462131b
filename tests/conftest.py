import gc
import os
import sys
import tempfile
from collections import Counter

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_ASSETS_CACHE"] = (_ASSETS := tempfile.TemporaryDirectory()).name
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers fill the cores

import pytest
from hypothesis import HealthCheck, settings

from howsure import HowsureError
from howsure.execution.sandbox import Sandbox
from tests.browsing import browser, page  # noqa: F401  fixtures
from tests.kit import DATA
from tests.manual import prepared  # noqa: F401  a fixture
from tests.servers import server  # noqa: F401  a fixture

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or each model that is unloaded has Python search all the imports' objects for cycles."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", ())
    for reason, times in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.write_line(f"{times} × {reason}")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the benchmark data in ../shared/data")
    return DATA


@pytest.fixture
def datasets_at_home(monkeypatch, tmp_path):
    """Or `datasets` would count a download at the hub, and fill the user's cache."""
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")


@pytest.fixture(scope="session")
def sandbox():
    try:
        Sandbox().check()
    except HowsureError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))

"""`howsure examples`."""

from importlib import resources
from pathlib import Path

from howsure.api.reporting import Reports, reported
from howsure.core.errors import HowsureError
from howsure.evaluation.sections import ExportSection
from howsure.io.writing import replacing, writable
from howsure.report.result import Result


@reported
def examples(
    folder: str | Path = "howsure-examples", *, report: Reports = None, verbose: bool = False
) -> Result:
    """Copy the example tasks and studies into a folder. No file that differs is replaced."""
    files = {
        Path(folder).expanduser() / file.name: file.read_bytes()
        for file in resources.files("howsure").joinpath("examples").iterdir()
        if file.name.endswith((".toml", ".csv"))
    }
    for path, content in files.items():
        with writable(path):
            if path.exists() and path.read_bytes() != content:
                raise HowsureError(f"{path} is there already, and differs; choose another folder")
    for path, content in files.items():
        with replacing(path) as stream:
            stream.write(content)
    return Result(sections=(ExportSection(sorted(map(str, files))),))

"""The `howsure` command. Nothing heavy is imported until a verb is called."""

import gc
import io
import sys

import click

from howsure.cli import commands, output
from howsure.cli.annotate import annotate
from howsure.cli.judge import judge
from howsure.cli.run import run
from howsure.cli.score import score
from howsure.cli.study import study
from howsure.core.version import __version__


class _App(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[output.WORDS] = ["howsure", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_App,
    commands=[
        run,
        score,
        commands.compare,
        commands.show,
        commands.power,
        commands.rank,
        commands.agree,
        judge,
        annotate,
        commands.overlap,
        commands.audit,
        study,
        commands.tasks,
        commands.examples,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Evaluate NLP models, and say how sure you can be of the result.

    Exit status: 0 done, 1 a gate failed, 2 bad input, 3 incomplete.
    """


def main() -> None:
    gc.set_threshold(200_000)  # reading makes many objects and no cycles to find among them
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy console cannot draw the bars
    try:
        app(prog_name="howsure")
    finally:
        gc.freeze()  # or Python would search every object for cycles on its way out

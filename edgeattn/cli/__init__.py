"""The command line: parse, call, print. Commands import their work lazily, to start fast."""

import sys

import typer

from edgeattn.cli import (
    bench,
    demo,
    evaluate,
    export,
    frequencies,
    models,
    report,
    run,
    scaffold,
    train,
    verify,
)
from edgeattn.errors import EdgeAttnError

app = typer.Typer(
    help="Export attention and Fourier networks to phones, verified.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.demo)
app.command("models")(models.models)
app.command("export")(export.export)
app.command("verify")(verify.verify)
app.command("run")(run.run)
app.command("bench")(bench.bench)
app.command("report")(report.report)
app.command("app")(scaffold.scaffold)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("frequencies")(frequencies.frequencies)


def main() -> None:
    try:
        app()
    except EdgeAttnError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
    except MemoryError:
        sys.exit("error: out of memory; try a smaller size or batch")

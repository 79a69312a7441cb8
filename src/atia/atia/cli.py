"""The `atia` command."""

import atexit
import errno
import gc
import keyword
import os
import re
import signal
import sys
from importlib import import_module
from itertools import pairwise
from typing import Annotated

import typer

from atia import __version__
from atia_core.errors import InputError

EXIT_INTERRUPTED = 130
RAY_ADDRESS = re.compile(r"auto|local|ray://.+|[^/-][^/]*:\d+")

# Each is the function of that name in atia.commands.NAME, imported only when it is the one asked for.
COMMANDS = {
    "demo": "Label the sample recording, with a video and a report.",
    "inspect": "Say what a recording holds, and what it lacks.",
    "label": "Label recordings into a dataset.",
    "merge": "Merge the datasets of several vehicles.",
    "convert": "Write a recording folder as a ROS 2 bag.",
    "review": "Check the labels in a browser.",
    "import": "Bring back corrections from CVAT, as COCO.",
    "freeze": "Make confirmed frames an evaluation set.",
    "evaluate": "Score a dataset against your own labels.",
    "export": "Write a dataset for other tools: boxes, crops or clips.",
    "train": "Train or fine-tune a detector on a dataset.",
    "learn": "Fine-tune a candidate, and judge it against the running model.",
    "promote": "Put a model into service, or roll it back.",
    "quantize": "Make a model faster with INT8, if it stays as accurate.",
    "report": "Write a page on a dataset's coverage, faults and models.",
    "forget": "Erase a device from datasets, pixels included.",
    "expire": "Delete what is older than the policy allows.",
    "ranges": "Read radios, or a log that one of them left.",
    "locate": "Track devices by their ranges alone.",
    "calibrate": "Find a rig's anchors, offsets and clock from a walk.",
    "plan": "Map the accuracy to expect of a rig.",
}


def main(arguments: list[str] | None = None) -> None:
    arguments = _with_ray_address(sys.argv[1:] if arguments is None else arguments)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On the engine's small matrices, more only spin.
    atexit.register(gc.freeze)  # Collecting SciPy's modules at exit would take a third of a second.
    # Unwinding, as for Ctrl-C, removes drafts and temporary files.
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _build_app(arguments)(arguments, prog_name="atia")
    except InputError as error:
        report_error(error)
        sys.exit(1)
    except OSError as error:
        report_error(_explain(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)


def _with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare `--ray` is given an empty one."""
    return [
        "--ray=" if word == "--ray" and not RAY_ADDRESS.fullmatch(following) else word
        for word, following in pairwise([*arguments, ""])
    ]


def report_error(error: InputError | str) -> None:
    typer.echo(f"{typer.style('Error:', fg='red', bold=True)} {error}", err=True)


def _explain(error: OSError) -> str:
    cause = f"{error.filename}: {error.strerror}." if error.filename and error.strerror else f"{error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause} What was stored is safe. Free some space, then run the same command again."
    return cause


def _build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_atia)
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for name, summary in COMMANDS.items():
        own = name + "_" * keyword.iskeyword(name)
        command = getattr(import_module(f"atia.commands.{own}"), own) if name == chosen else lambda: None
        app.command(name, short_help=summary)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"atia {__version__}")
        raise typer.Exit


def _atia(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a camera and a few ranging radios into a training set, with nobody drawing boxes."""

"""The command line: one module for each command, each a thin layer over the library."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from lmep import __version__
from lmep.cli import terminal
from lmep.errors import BadOption, LmepError
from lmep.workers import own_process

COMMANDS = (  # noqa: SIM905
    "demo index search info remove labels learn features maps audit evaluate train predict segment serve"
).split()  # fmt: skip


def _show_version(asked: bool) -> None:
    if asked:
        terminal.say(f"lmep {__version__}")
        raise typer.Exit


def _lmep(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find similar medical images and regions by texture, and classify them. Start with: lmep demo"""


def _application() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_lmep)
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"lmep.cli.{name}"), name))
    return app


def main(arguments: list[str] | None = None) -> int:
    """Run one command. The status is 0 on success, 1 on a failure and 2 on misuse."""
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        own_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    logger = logging.getLogger("lmep")
    logger.setLevel(logging.INFO)
    logger.addHandler(notes := terminal.NoteHandler())
    try:
        return _application()(arguments or ["--help"], prog_name="lmep", standalone_mode=False) or 0
    except typer.TyperException as error:
        command = f"lmep {arguments[0]}" if arguments[0] in COMMANDS else "lmep"
        return _fail(f"{error.format_message().rstrip('.')}. See {command} --help.", 2)
    except BadOption as error:
        return _fail(str(error), 2)
    except LmepError as error:
        return _fail(str(error), 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        return _fail(f"{cause}; check the path, its permissions and the free space", 1)
    finally:
        logger.removeHandler(notes)


def _fail(message: str, status: int) -> int:
    terminal.note(f"lmep: {message}")
    return status

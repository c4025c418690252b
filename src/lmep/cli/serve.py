"""`lmep serve`: the viewer."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lmep.cli import options, terminal
from lmep.errors import needs_extra

Host = Annotated[
    str,
    Option("--host", metavar="HOST", help="Any but loopback opens the viewer to the network, unencrypted."),
]
Port = Annotated[
    int | None,
    Option("--port", min=0, max=65535, metavar="N", help="By default the first free from 8765; 0 for any."),
]
ModelFile = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="Offer its class map as an overlay.")
]


def serve(
    index: options.IndexFolder = options.DEFAULT_INDEX,
    host: Host = "127.0.0.1",
    port: Port = None,
    model: ModelFile = None,
) -> None:
    """Search, label and check an index in the browser."""
    from lmep.index import Index
    from lmep.learning.model import Model

    def announce(address: str) -> None:
        terminal.note(f"Serving {index} until Ctrl-C. Open this address; whoever has it can see the images:")
        terminal.say(address)

    with needs_extra("web", "lmep serve"):
        from lmep.web.server import serve_until_stopped
    loaded = Model.load(model) if model else None
    if loaded:
        loaded.mapper()  # refuses one that cannot map
    with Index(index, create=False) as opened:
        serve_until_stopped(opened, host, port, announce, loaded)

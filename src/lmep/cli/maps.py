"""lmep maps: draw an image beside its pattern maps."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lmep.cli import options, terminal
from lmep.errors import BadOption, LmepError, NotAnImage
from lmep.output import refuse_to_overwrite, replacing
from lmep.text import count


def maps(
    image: Annotated[str, Argument(metavar="IMAGE", help="An image file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PNG", help="The picture to write.")],
    descriptor: Annotated[
        str, Option(metavar="SPEC", help="Any pattern descriptor, such as hybrid or lbp:points=16,radius=2.")
    ] = "lmep",
    frame: Annotated[
        int | None,
        Option(min=0, metavar="N", help="The frame of the file, from 0; by default the middle one."),
    ] = None,
    window: options.Window = None,
    spacing: options.Spacing = None,
    plane: options.Plane = None,
) -> None:
    """Draw an image beside its pattern maps."""
    from lmep.descriptors import Recipe
    from lmep.figures.maps import draw_maps
    from lmep.reading import read

    recipe = Recipe(descriptor, window, spacing, plane)
    if output.suffix.lower() != ".png":
        raise BadOption(f"the maps are drawn as a PNG: end {output} in .png")
    refuse_to_overwrite(output, [image])
    try:
        frames = read(image, plane)
        if frame is not None and frame >= len(frames):
            raise LmepError(
                f"{image} has {count(len(frames), 'frame')}: choose --frame 0 to {len(frames) - 1}"
            )
        chosen = frames[len(frames) // 2 if frame is None else frame]
    except NotAnImage as error:
        raise LmepError(f"cannot read {image}: {error}") from error
    if frame is None and len(frames) > 1:
        terminal.note(f"Using frame {chosen.frame}, the middle of {len(frames)}; --frame chooses another.")
    with replacing(output) as scratch:
        drawn = draw_maps(chosen, scratch, recipe.descriptor, recipe.window, recipe.spacing)
    terminal.note(f"Drew {count(drawn, 'map')} of {recipe.descriptor} in {output}")

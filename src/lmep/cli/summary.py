"""The lines that close a run: what was skipped and why, and what an index holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lmep.cli.terminal import short
from lmep.text import count

if TYPE_CHECKING:
    from lmep.items import Skipped

MOST_LINES = 20


def skipped(skips: Iterable["Skipped"]) -> Iterator[str]:
    """Each failure by name; what is no image, or was left out, by its reason."""
    failures: list[Skipped] = []
    others: dict[tuple[str, str], list[Skipped]] = defaultdict(list)
    for skip in skips:
        (failures if skip.kind == "failed" else others[skip.kind, skip.reason]).append(skip)
    yield from at_most([f"Skipped {_named([skip])}: {skip.reason}" for skip in failures])
    lines = []
    for (kind, reason), alike in sorted(others.items(), key=lambda entry: -len(entry[1])):
        lines.append(f"{'Left out' if kind == 'left out' else 'Passed over'} {_named(alike)}: {reason}")
    yield from at_most(lines)


def _named(skips: list["Skipped"]) -> str:
    files = short(skips[0].path) if len(skips) == 1 else count(len(skips), "file")
    frames = sum(skip.frames for skip in skips)
    unit = "tile" if "tile" in skips[0].reason else "frame"
    return f"{count(frames, unit)} of {files}" if frames else files


def at_most(lines: list[str]) -> Iterator[str]:
    yield from lines[:MOST_LINES]
    if len(lines) > MOST_LINES:
        yield f"... and {len(lines) - MOST_LINES:,} more"


def holdings(totals: Mapping[str, Any]) -> str:
    """Such as '123 frames in 123 files, 3 series and 3 patients (from DICOM PatientID)'."""
    from lmep.reading.identity import PATIENT_SOURCES

    sources = totals["patient_sources"]
    origin = ", ".join(
        f"{number:,} " * (len(sources) > 1) + f"from {PATIENT_SOURCES[source]}"
        for source, number in sources.items()
    )
    cohort = f"{totals['series']:,} series and {count(totals['patients'], 'patient')}"
    cohort += f" ({origin})" if origin else ""
    if lesions := totals.get("lesions"):
        return f"{count(lesions, 'lesion')} in {cohort}"
    tiles = totals.get("tiles", 0)
    kinds = {"frame": totals["frames"] - tiles, "tile": tiles}
    held = " and ".join(count(number, kind) for kind, number in kinds.items() if number) or count(0, "frame")
    return f"{held} in {count(totals['files'], 'file')}, {cohort}"

"""Find the series of a DICOM mask by what its header refers to."""

from collections import defaultdict
from collections.abc import Iterator

from lmep.errors import LmepError
from lmep.reading.dicom.elements import DataSet
from lmep.reading.masks.contours import frame_of_reference
from lmep.reading.masks.nearness import Pairable, nearest
from lmep.reading.masks.segmentations import referenced_series


class ByReference:
    def __init__(self, stacks: list[Pairable], series: dict[str, list[Pairable]]) -> None:
        self._series = {stack.series: stack for stack in stacks}
        self._instances = {each.instance: each for slices in series.values() for each in slices}
        self._spaces: dict[str, list[Pairable]] = defaultdict(list)
        for stack in stacks:
            self._spaces[stack.space].append(stack)

    def of(self, mask: str, dataset: DataSet) -> list[Pairable]:
        space = frame_of_reference(dataset)
        sources = {each.text("ReferencedSOPInstanceUID") for each in _sources(dataset)} - {""}
        if len(sources) == 1 and (image := self._instances.get(sources.pop())) and not image.space:
            return [image]  # one view among those of a mammogram's series
        if found := [self._series[uid] for uid in sorted(referenced_series(dataset)) if uid in self._series]:
            return found
        patient = dataset.text("PatientID")
        found = [each for each in self._spaces.get(space, []) if space and patient in ("", each.patient)]
        if not found:
            raise LmepError("the series that it was drawn on is not here")
        return [nearest(mask, found)]


def _sources(dataset: DataSet) -> Iterator[DataSet]:
    for group in dataset.items("PerFrameFunctionalGroupsSequence"):
        for derivation in group.items("DerivationImageSequence"):
            yield from derivation.items("SourceImageSequence")

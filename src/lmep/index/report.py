"""The account of a run."""

from dataclasses import dataclass, field

from lmep.batch import Skipped


@dataclass
class Report:
    """What a run did, or in a dry run would do. The numbers count files, except for `frames`."""

    added: int = 0
    changed: int = 0  #: read again
    relabelled: int = 0
    unchanged: int = 0
    removed: int = 0
    unlisted: int = 0  #: not in the label table
    frames: int = 0  #: described in this run
    copies: int = 0  #: added, but the same instance as another file, so that they give no hit of their own
    hounsfield: int = 0  #: volumes that were read as CT because of their values
    clashes: list[str] = field(default_factory=list)  #: files whose SOP instance UID is also on other pixels
    skipped: list[Skipped] = field(default_factory=list)  #: also those that an earlier run skipped

    @property
    def found_images(self) -> bool:
        return bool(self.added or self.changed or self.relabelled or self.unchanged)

"""A PACS as a source: list by QIDO-RS, retrieve by WADO-RS (DICOM PS3.18)."""

from lmep.errors import needs_extra

with needs_extra("pacs", "Reading from a DICOMweb server"):
    from lmep.reading.dicomweb.qido import list_series
    from lmep.reading.dicomweb.wado import retrieve

__all__ = ["list_series", "retrieve"]

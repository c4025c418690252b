"""DICOM: its elements, what they say about a frame, and its pixels."""

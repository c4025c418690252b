"""Volumes: each format parses its header, and `volume` slices them all alike."""

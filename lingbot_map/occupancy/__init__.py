"""Turns placed sweeps into tiles of free, occupied and unknown cells."""

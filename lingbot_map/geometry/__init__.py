"""Rotations, rigid transforms and frames."""

"""Keyframes, place recognition, the pose graph and localisation."""

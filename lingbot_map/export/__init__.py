"""Gathers tiles and poses, and writes the result folder."""

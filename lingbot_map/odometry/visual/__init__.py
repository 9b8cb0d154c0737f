"""Fuse a camera's features in the filter, after the multi-state constraint filter of Mourikis and Roumeliotis."""

"""Simulated robots and their sensors, for the demo, the tests and the benchmarks."""

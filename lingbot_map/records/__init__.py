"""What the stages pass to each other.

A record is a frozen dataclass of arrays, numbers, strings and other records. Stamps are integer nanoseconds.
`T_a_b` is a 4x4 matrix that takes points from frame b to frame a.
"""

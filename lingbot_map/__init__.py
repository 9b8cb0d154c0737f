"""LiDAR and IMU in, a map that nav2 can drive on out."""

__version__ = "0.1.0"

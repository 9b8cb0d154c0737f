"""Checks the IMU against the motion that the LiDAR sees by itself, and finds what is wrong with it."""

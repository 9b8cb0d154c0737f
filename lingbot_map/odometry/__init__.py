"""LiDAR-inertial odometry: an iterated error-state Kalman filter against a map of planes."""

"""Matching points in the plane, for the 2D laser's odometry and for its loops."""

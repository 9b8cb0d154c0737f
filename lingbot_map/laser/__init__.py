"""The odometry stage of a robot with a 2D laser."""

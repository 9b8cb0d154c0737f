"""The ROS 2 nodes. Each wraps one stage and only translates."""

STAGES = ("adapter", "preprocess", "odometry", "occupancy", "export")
DEFAULT_OUTPUT = "lingbot_map_result"

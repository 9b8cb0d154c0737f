"""From drivers' messages and bags to captures. Messages are duck-typed, so those of rclpy and rosbags both work."""

"""A simulated robot with a VLP-16 and an IMU, for the demo and the tests."""

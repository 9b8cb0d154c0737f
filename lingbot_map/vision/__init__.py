"""The camera: features for odometry, and colours for the map. Only what handles raw images needs OpenCV."""

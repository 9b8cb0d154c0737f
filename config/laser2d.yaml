# A 2D laser and wheel odometry on a ground robot. docs/settings.md lists every setting.
# This file serves both `ros2 launch ... params_file:=` and `lingbot-map build --config`.
/**:
  ros__parameters:
    adapter:
      base_frame: ""  # base_link if tf has it
      # Only if tf does not link the base to the laser; in metres and degrees:
      # xyz_rpy_base_lidar: [0.1, 0.0, 0.2, 0.0, 0.0, 0.0]
    preprocess:
      min_range_m: 0.1
      # If the laser sees the robot itself, the box to ignore, in the base frame:
      # body_box_m: [-0.2, -0.2, 0.0, 0.2, 0.2, 0.5]
    occupancy:
      resolution_m: 0.05
      max_range_m: 20.0

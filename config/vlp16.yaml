# A Velodyne VLP-16 and an IMU on a ground robot. docs/settings.md lists every setting.
# This file serves both `ros2 launch ... params_file:=` and `lingbot-map build --config`.
/**:
  ros__parameters:
    adapter:
      base_frame: ""  # base_link if /tf_static has it
      # Only if /tf_static does not link the IMU to the LiDAR:
      # xyz_imu_lidar_m: [0.0, 0.0, 0.1]
      # quat_imu_lidar_xyzw: [0.0, 0.0, 0.0, 1.0]
    preprocess:
      min_range_m: 0.1
      # If the LiDAR sees the robot itself, the box to ignore, in the base frame:
      # body_box_m: [-0.4, -0.3, 0.0, 0.4, 0.3, 0.8]
    occupancy:
      resolution_m: 0.05
      max_range_m: 20.0

# The sections of nav2's parameter file that read lingbot_map's topics, for Humble and Jazzy. See docs/nav2.md.
amcl:
  ros__parameters:
    base_frame_id: base_link
    scan_topic: /lingbot/scan
    laser_max_range: 20.0
    max_beams: 120
    robot_model_type: nav2_amcl::DifferentialMotionModel

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: map
      robot_base_frame: base_link
      robot_radius: 0.3  # your robot's
      resolution: 0.05
      update_frequency: 1.0
      publish_frequency: 1.0
      track_unknown_space: true  # or the planner takes unknown space for free
      plugins: [static_layer, obstacle_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_subscribe_transient_local: true
        subscribe_to_updates: true
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # The scan holds only obstacles, and poses have a true height: the usual 0 to 2 m would drop it on a ramp.
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: scan
        scan:
          topic: /lingbot/scan
          data_type: LaserScan
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          marking: true
          clearing: true
          inf_is_valid: true
          obstacle_max_range: 5.0
          raytrace_max_range: 6.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7  # more than the robot's radius
        cost_scaling_factor: 3.0

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3  # your robot's
      resolution: 0.05
      update_frequency: 5.0
      publish_frequency: 2.0
      rolling_window: true
      width: 5
      height: 5
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: scan
        scan:
          topic: /lingbot/scan
          data_type: LaserScan
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          marking: true
          clearing: true
          inf_is_valid: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7
        cost_scaling_factor: 3.0

# For `ros2 bag play`: a bag that does not record this QoS would give RViz2 no static transforms.
/tf_static:
  history: keep_last
  depth: 100
  reliability: reliable
  durability: transient_local

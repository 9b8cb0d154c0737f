<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for point clouds. Its usual shared-memory segment, 512 KiB, is smaller than one VLP-16 sweep.
     This adds a larger one and keeps the built-in transports, so other hosts are reached exactly as before. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="lingbot_map" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
      <!-- For UDP. Linux caps them at net.core.wmem_max and net.core.rmem_max. -->
      <sendSocketBufferSize>1048576</sendSocketBufferSize>
      <listenSocketBufferSize>2097152</listenSocketBufferSize>
    </rtps>
  </participant>
  <!-- A lost message is sent again after the next heartbeat, which usually takes up to 3 s. -->
  <publisher profile_name="lingbot_map_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>250000000</nanosec>
      </heartbeatPeriod>
    </times>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </publisher>
</profiles>

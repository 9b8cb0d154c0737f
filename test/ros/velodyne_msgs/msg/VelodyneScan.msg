std_msgs/Header header
VelodynePacket[] packets

<?xml version="1.0" encoding="UTF-8"?>
<!-- Shared memory that holds whole images. UDP stays, or the nodes would be cut off from all others. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>atia_shm</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>atia_udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="atia" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>atia_shm</transport_id>
        <transport_id>atia_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>

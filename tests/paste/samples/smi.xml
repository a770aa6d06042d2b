<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>570.133.07</driver_version>
  <cuda_version>12.8</cuda_version>
  <gpu id="00000000:0A:00.0">
    <product_name>NVIDIA GeForce RTX 5070 Ti</product_name>
    <pci>
      <pci_device_id>2C0510DE</pci_device_id>
      <pci_gpu_link_info>
        <pcie_gen>
          <max_link_gen>4</max_link_gen>
          <current_link_gen>4</current_link_gen>
          <max_device_link_gen>5</max_device_link_gen>
        </pcie_gen>
        <link_widths>
          <max_link_width>16x</max_link_width>
          <current_link_width>4x</current_link_width>
        </link_widths>
      </pci_gpu_link_info>
      <replay_counter>3</replay_counter>
    </pci>
    <performance_state>P1</performance_state>
    <clocks_event_reasons>
      <clocks_event_reason_sw_thermal_slowdown>Active</clocks_event_reason_sw_thermal_slowdown>
    </clocks_event_reasons>
    <fb_memory_usage>
      <total>16303 MiB</total>
      <used>9000 MiB</used>
    </fb_memory_usage>
    <utilization>
      <gpu_util>97 %</gpu_util>
    </utilization>
    <ecc_errors>
      <volatile>
        <sram_uncorrectable>1</sram_uncorrectable>
        <dram_uncorrectable>2</dram_uncorrectable>
      </volatile>
    </ecc_errors>
    <remapped_rows>
      <remapped_row_pending>Yes</remapped_row_pending>
      <remapped_row_failure>No</remapped_row_failure>
    </remapped_rows>
    <temperature>
      <gpu_temp>61 C</gpu_temp>
    </temperature>
  </gpu>
</nvidia_smi_log>

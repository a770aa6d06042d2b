galaxy_info:
  role_name: gpudoctor
  author: gpudoctor
  description: Installs gpudoctor from wheels, gathers its reports and fails the hosts that miss the policy
  license: MIT
  min_ansible_version: "2.15"
dependencies: []

# Stops a pipeline before its GPU tests if the runner is unfit, and shows why among the test results.
# The runner needs gpudoctor, as the Ansible role installs it.
#
# Not run on GitLab. Only its gpudoctor command is tested, on a simulated machine.
gpu-stack:
  stage: build
  tags: [gpu]
  script:
    - /opt/gpudoctor/venv/bin/gpudoctor check --require 'gpus>=1' --require torch --output gpudoctor.xml
  artifacts:
    when: always
    reports:
      junit: gpudoctor.xml

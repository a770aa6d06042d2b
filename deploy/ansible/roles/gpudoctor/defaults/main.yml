# The policy, as for `gpudoctor check`. It may differ by host or group.
gpudoctor_require: []
gpudoctor_ignore: []
gpudoctor_fail_on: error

# The interpreter or environment to inspect on the host. Empty: the first python on PATH.
gpudoctor_inspect: ""
gpudoctor_timeout: 30

# On the controller.
gpudoctor_wheels: "{{ playbook_dir }}/wheels"
gpudoctor_reports: "{{ playbook_dir }}/reports"

# On the host.
gpudoctor_home: /opt/gpudoctor
gpudoctor_pythons: [python3, python3.14, python3.13, python3.12, python3.11, python3.10]

# Where none of those is 3.10 or later: a tar file on the controller with python/bin/python3 in it,
# such as an install_only archive of python-build-standalone; else this package of the distribution.
gpudoctor_python_archive: ""
gpudoctor_python_package: python3.11

gpudoctor_venv: "{{ gpudoctor_home }}/venv"
gpudoctor_wheel_names: "{{ gpudoctor_found.files | map(attribute='path') | map('basename') | list }}"
gpudoctor_digest: "{{ gpudoctor_found.files | map(attribute='checksum') | sort | join | hash('sha256') }}"
gpudoctor_stamp: "{{ gpudoctor_venv }}/installed-{{ gpudoctor_digest }}"
gpudoctor_report: "{{ gpudoctor_reports }}/{{ inventory_hostname }}.json"

# Prints the first of its arguments that is Python 3.10 or later.
gpudoctor_find_python: >-
  for python in "$@"; do
  "$python" -I -c 'import sys, venv; sys.version_info >= (3, 10) or sys.exit(1); print(sys.executable)'
  2>/dev/null && break; done

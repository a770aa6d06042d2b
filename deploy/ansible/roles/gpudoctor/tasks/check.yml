- name: Run gpudoctor check
  ansible.builtin.command:
    argv: >-
      {{ [gpudoctor_venv ~ '/bin/gpudoctor', 'check', '--no-config', '--json',
          '--output', gpudoctor_home ~ '/report.json',
          '--fail-on', gpudoctor_fail_on, '--timeout', gpudoctor_timeout | string]
         + (['--python', gpudoctor_inspect] if gpudoctor_inspect else [])
         + ['--require'] | product(gpudoctor_require) | flatten
         + ['--ignore'] | product(gpudoctor_ignore) | flatten }}
  register: gpudoctor_check
  changed_when: false
  failed_when: gpudoctor_check.rc not in [0, 1]

- name: Fetch the report
  ansible.builtin.fetch:
    src: "{{ gpudoctor_home }}/report.json"
    dest: "{{ gpudoctor_report }}"
    flat: true
  changed_when: false

- name: Fail a host that misses the policy
  ansible.builtin.fail:
    msg: >-
      {{ (lookup('ansible.builtin.file', gpudoctor_report) | from_json).findings
         | rejectattr('waived') | rejectattr('severity', 'eq', 'note') | map(attribute='title') | join('; ') }}
  when: gpudoctor_check.rc == 1

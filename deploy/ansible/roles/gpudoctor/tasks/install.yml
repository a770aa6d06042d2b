- name: Make the folder for gpudoctor
  ansible.builtin.file:
    path: "{{ gpudoctor_home }}"
    state: directory
    mode: "0755"

- name: Look for Python 3.10 or later
  ansible.builtin.command:
    argv: "{{ ['sh', '-c', gpudoctor_find_python, 'sh'] + gpudoctor_pythons }}"
  register: gpudoctor_search
  changed_when: false
  failed_when: false

- name: Bring a Python from the controller
  ansible.builtin.unarchive:
    src: "{{ gpudoctor_python_archive }}"
    dest: "{{ gpudoctor_home }}"
  when: gpudoctor_search.stdout == '' and gpudoctor_python_archive != ''

- name: Install a Python of the distribution
  ansible.builtin.package:
    name: "{{ gpudoctor_python_package }}"
    state: present
  when: gpudoctor_search.stdout == '' and gpudoctor_python_archive == ''

- name: Choose the Python
  ansible.builtin.command:
    argv: >-
      {{ ['sh', '-c', gpudoctor_find_python, 'sh'] + gpudoctor_pythons + [gpudoctor_home ~ '/python/bin/python3'] }}
  register: gpudoctor_python
  changed_when: false

# One file travels far faster than thirty.
- name: Pack the wheels
  ansible.builtin.command:
    argv: "{{ [ansible_playbook_python, '-m', 'zipfile', '-c', gpudoctor_reports ~ '/.wheels.zip']
      + gpudoctor_found.files | map(attribute='path') | list }}"
  delegate_to: localhost
  become: false
  run_once: true
  changed_when: false

- name: Copy the wheels
  ansible.builtin.copy:
    src: "{{ gpudoctor_reports }}/.wheels.zip"
    dest: "{{ gpudoctor_home }}/wheels.zip"
    mode: "0644"

# pip runs from its own wheel, since Debian's and Ubuntu's Python comes without ensurepip.
- name: Install gpudoctor in an environment of its own
  ansible.builtin.shell:
    cmd: |
      set -eu
      umask 022
      {{ gpudoctor_python.stdout | quote }} -I -m venv --clear --without-pip venv
      venv/bin/python -I -m zipfile -e wheels.zip venv/wheels
      set -- venv/wheels/pip-*.whl
      venv/bin/python -I "$1/pip" --isolated install --no-index --find-links venv/wheels gpudoctor
      rm -r wheels.zip venv/wheels
      touch {{ gpudoctor_stamp | quote }}
    chdir: "{{ gpudoctor_home }}"
  changed_when: true

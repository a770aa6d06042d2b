- name: Prepare the controller
  delegate_to: localhost
  become: false
  check_mode: false
  block:
    - name: Make the folder for reports
      ansible.builtin.file:
        path: "{{ gpudoctor_reports }}"
        state: directory
        mode: "0755"

    # `fleet` counts an empty file as a failure, so a host that drops out cannot pass on an old report.
    - name: Empty the last report
      ansible.builtin.copy:
        content: ""
        dest: "{{ gpudoctor_report }}"
        mode: "0644"
      changed_when: false
      when: not ansible_check_mode

    - name: List the wheels
      ansible.builtin.find:
        paths: "{{ gpudoctor_wheels }}"
        patterns: "*.whl"
        get_checksum: true
      register: gpudoctor_found
      run_once: true

- name: Insist on the wheels of gpudoctor and pip
  ansible.builtin.assert:
    that: gpudoctor_wheel_names | select('match', item ~ '-[0-9]') | list | length == 1
    fail_msg: "{{ gpudoctor_wheels }} must hold one wheel of {{ item }}; `make wheels` fills it."
    quiet: true
  loop: [gpudoctor, pip]
  run_once: true

- name: See whether these wheels are installed
  ansible.builtin.command:
    argv: ["{{ gpudoctor_venv }}/bin/python", -I, -c, "import sys; open(sys.argv[1])", "{{ gpudoctor_stamp }}"]
  register: gpudoctor_installed
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install
  ansible.builtin.include_tasks: install.yml
  when: gpudoctor_installed.rc != 0 and not ansible_check_mode

- name: Check
  ansible.builtin.include_tasks: check.yml
  when: not ansible_check_mode

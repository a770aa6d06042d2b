# ansible-playbook -i INVENTORY deploy/ansible/check.yml; then gpudoctor fleet deploy/ansible/reports
- name: Check the GPU stack
  hosts: all
  become: true
  gather_facts: false # so that an unreachable host still leaves an empty report
  roles:
    - gpudoctor

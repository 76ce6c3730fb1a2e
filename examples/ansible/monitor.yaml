# Installs the monitor on each host of a segment:
#
#   ansible-playbook -i INVENTORY monitor.yaml -e segment=rack-1
#
# Run it where `baremetal-ha` has an admin's credentials. Ansible must reach each host under its
# name in Nova. A second run changes nothing. Add `-e replace_keys=true` to replace every key.

- name: Find the segment's hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: List them
      ansible.builtin.command:
        argv: [baremetal-ha, host, list, --json, --segment, "{{ segment }}"]
      register: listed
      changed_when: false

    - name: Put them into a group
      ansible.builtin.add_host:
        name: "{{ item }}"
        groups: monitored
      loop: "{{ listed.stdout | from_json | map(attribute='name') }}"
      changed_when: false

- name: Install the monitor
  hosts: monitored
  gather_facts: false
  become: true
  vars:
    config_file: /etc/baremetal-ha-monitor.conf
    replace_keys: false
  tasks:
    - name: Look for the host's key
      ansible.builtin.stat:
        path: "{{ config_file }}"
        get_checksum: false
      register: installed

    - name: Make a private folder on this machine
      ansible.builtin.tempfile:
        state: directory
      register: scratch
      delegate_to: localhost
      become: false
      run_once: true
      changed_when: false

    - name: Copy the files
      block:
        - name: Bundle the monitor
          ansible.builtin.command:
            argv: [baremetal-ha, monitor, bundle, "{{ scratch.path }}/program"]
          delegate_to: localhost
          become: false
          run_once: true
          changed_when: false

        # A key that the host is using stays valid until the monitor restarts with the new one.
        - name: Issue a key
          ansible.builtin.command:
            argv: [baremetal-ha, monitor, keys, --replace, --dir, "{{ scratch.path }}",
                   "{{ inventory_hostname }}"]
          delegate_to: localhost
          become: false
          when: replace_keys | bool or not installed.stat.exists
          register: issued
          changed_when: true

        - name: Install the key
          ansible.builtin.copy:
            src: "{{ scratch.path }}/{{ inventory_hostname }}.conf"
            dest: "{{ config_file }}"
            mode: "0600"
          when: issued is not skipped
          diff: false
          notify: Restart the monitor

        - name: Install the program
          ansible.builtin.copy:
            src: "{{ scratch.path }}/program"
            dest: /usr/local/sbin/baremetal-ha-monitor
            mode: "0755"
          notify: Restart the monitor

        - name: Install the unit
          ansible.builtin.copy:
            src: "{{ playbook_dir }}/../../etc/systemd/baremetal-ha-monitor.service"
            dest: /etc/systemd/system/baremetal-ha-monitor.service
            mode: "0644"
          notify: Restart the monitor
      always:
        - name: Delete the keys from this machine
          ansible.builtin.file:
            path: "{{ scratch.path }}"
            state: absent
          delegate_to: localhost
          become: false
          run_once: true
          changed_when: false

    - name: Start the monitor, now and at each boot
      ansible.builtin.systemd:
        name: baremetal-ha-monitor
        enabled: true
        state: started
        daemon_reload: true

  handlers:
    - name: Restart the monitor
      ansible.builtin.systemd:
        name: baremetal-ha-monitor
        state: restarted

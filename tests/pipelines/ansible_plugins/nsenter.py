"""An Ansible connection into a simulated machine, as the process that holds it open."""

import subprocess
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: nsenter
short_description: Enter the namespaces of a local process
description: Runs commands in the namespaces and environment of a process.
options:
  pid:
    description: The process that holds the machine open.
    type: int
    vars:
      - name: machine_pid
"""


class Connection(ConnectionBase):
    transport = "nsenter"
    has_pipelining = True

    def _connect(self):
        return self

    def close(self):
        pass

    def exec_command(self, cmd, in_data=None, sudoable=True):
        pid = self.get_option("pid")
        try:
            variables = Path(f"/proc/{pid}/environ").read_text().split("\0")[:-1]
        except OSError as error:
            raise AnsibleConnectionFailure(f"the machine is gone: {error}") from None
        enter = ["nsenter", f"--target={pid}", "--all", "--root", "--wd", "/usr/bin/env", "-i", *variables]
        done = subprocess.run([*enter, "/bin/sh", "-c", cmd], input=in_data or b"", capture_output=True)
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path, out_path):
        self._copy(f"cat > {self._shell.quote(out_path)}", Path(in_path).read_bytes())

    def fetch_file(self, in_path, out_path):
        Path(out_path).write_bytes(self._copy(f"cat {self._shell.quote(in_path)}"))

    def _copy(self, command, data=None):
        status, output, errors = self.exec_command(command, data)
        if status:
            raise AnsibleError(errors.decode())
        return output

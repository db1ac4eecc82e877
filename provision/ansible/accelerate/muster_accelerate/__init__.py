"""Run Ansible's modules in a Python that stays warm on each host.

Three kinds of process take part:

- Ansible forks a worker for each task. There the plugin borrows a link for each
  command, or leaves the command to Ansible's own ssh plugin.
- One keeper runs beside Ansible. It owns the ssh process of each link, and ends
  them all when Ansible ends.
- At the far end of each link is a helper, whose code is in the package host.

A command goes to the ordinary path only while it is certain not to have started.
The package host, this file and wire.py must run on Python 3.6.
"""

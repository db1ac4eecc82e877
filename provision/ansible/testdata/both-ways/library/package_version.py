#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

try:
    from lab_package import VERSION
except ImportError:
    VERSION = "none"
AnsibleModule({}).exit_json(version=VERSION)

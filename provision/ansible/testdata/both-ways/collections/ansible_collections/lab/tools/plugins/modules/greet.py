#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.words import WORDS

AnsibleModule({}).exit_json(words=WORDS)

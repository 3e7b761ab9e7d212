"""What goes over the wire, as spec/protocol.md describes it. A module for each subject.

Names become camelCase. A field with a default is optional, and is left out while it has that value.
"""

import re

PROTOCOL_VERSION = 1


def camel_case(name: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)

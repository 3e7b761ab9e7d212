"""What goes over the wire, as spec/protocol.md describes it. A module for each subject.

Names become camelCase. A field with a default is optional, and is left out while it has that value.
"""

PROTOCOL_VERSION = 1

"""Imports lsprotocol so that each of its 550 classes costs time and memory only if it is used."""

import attrs

from kanna_ls import lazy_attrs


def load_lazily() -> None:
    """Call this before anything imports lsprotocol. It sets a private flag: that is pinned."""
    lazy_attrs.enable("lsprotocol", then=attrs.resolve_types)
    from lsprotocol import _hooks

    # Or its converter would resolve the types of every class, and so build them all.
    _hooks._resolved_forward_references = True

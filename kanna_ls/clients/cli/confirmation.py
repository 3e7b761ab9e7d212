"""The question before a doubtful change is applied, published or undone."""

from kanna_ls.clients.answers import can_ask
from kanna_ls.clients.client import request
from kanna_ls.clients.display import warning_before
from kanna_ls.clients.output import confirm, remark
from kanna_ls.server.wire.changes import ChangeDiff


def ask_first(verb: str, change_id: str) -> str:
    """Ask if there is a reason, and return the id of the very change that was asked about."""
    change = request("kanna/change/get", ChangeDiff, changeId=change_id, brief=True).change
    # A script is not asked before an undo, since Apply brings everything back.
    if (warning := warning_before(verb, change)) and (verb != "revert" or can_ask()):
        remark(warning)
        confirm(f"{verb.title()} it anyway?")
    return change.id

"""The baseline: a pygls server that does nothing but list 1,000 commands."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("bare", "0")


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def complete(params):
    items = [
        types.CompletionItem(label=f"/command-{number}", detail=f"Does thing {number}")
        for number in range(1000)
    ]
    return types.CompletionList(is_incomplete=False, items=items)


server.start_io()

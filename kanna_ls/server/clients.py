"""The connected clients, and sending one notification to several."""

from collections.abc import Callable, Iterable

from kanna_ls.server import codec
from kanna_ls.server.client import Client


class Clients(list[Client]):
    """In the order of connecting. `params` is called once, and only if somebody listens."""

    def tell_all(self, method: str, params: Callable[[], object]) -> None:
        _tell((each for each in self if each.is_native), method, params)

    def tell_readers(self, chat_id: str, method: str, params: Callable[[], object]) -> None:
        _tell((each for each in self if chat_id in each.open_chats), method, params)


def _tell(clients: Iterable[Client], method: str, params: Callable[[], object]) -> None:
    data = b""
    for client in clients:
        data = data or codec.notification(method, params())
        client.outbox.write(data)

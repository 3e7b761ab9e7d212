"""pygls, made fit for a host with many clients. It overrides private hooks: pygls is pinned.

Stock pygls leaves malformed requests unanswered, sends tracebacks, and ends the process on `exit`.
"""

import asyncio
import inspect
import logging
from collections.abc import Coroutine, Generator
from concurrent.futures import Future
from functools import partial
from typing import Any, cast
from urllib.parse import unquote

from lsprotocol import types
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    LanguageServerProtocol,
    lsp_method,
)

from kanna_ls.model.errors import OWN_FAULT, UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import one_line
from kanna_ls.server import codec
from kanna_ls.server.framing import Outbox
from kanna_ls.server.wire import PROTOCOL_VERSION

log = logging.getLogger(__name__)

_CODES = types.ErrorCodes


class Protocol(LanguageServerProtocol):
    # Set by the connection, before the first message.
    outbox: Outbox
    params_types: dict[str, type]
    has_exited = False

    @property
    def has_exited_abruptly(self) -> bool:
        return self.has_exited and not self._shutdown

    def receive(self, body: bytes) -> None:
        try:
            message = codec.decode(body)
        except ValueError as error:
            return self._reject(None, _CODES.ParseError, f"The message is not JSON: {error}.")
        if not isinstance(message, dict):
            return self._reject(None, _CODES.InvalidRequest, "A message must be one object.")
        message_id, method = message.get("id"), message.get("method")
        if "id" in message and "method" in message and type(message_id) not in (int, str):
            text = "id must be a whole number or a string."
            return self._reject(None, _CODES.InvalidRequest, text, "id")
        message_id = message_id if type(message_id) in (int, str) else None
        if message.get("jsonrpc") != "2.0":
            text = 'jsonrpc must be "2.0".'
            return self._reject(message_id, _CODES.InvalidRequest, text, "jsonrpc")
        if "method" not in message and ("result" in message or "error" in message):
            return self._take_response(message_id, message)
        if not isinstance(method, str):
            text = "method must be a string."
            return self._reject(message_id, _CODES.InvalidRequest, text, "method")
        if message_id is None:
            return self._take_notification(method, message.get("params"))
        return self._take_request(message_id, method, message.get("params"))

    def _reject(self, request_id: object, code: int, text: str, field: str | None = None) -> None:
        self.outbox.write(
            codec.error_response(request_id, code, text, reason="invalid", field=field)
        )

    def _params(self, method: str, params: Any) -> Any:
        kind: Any = self.params_types.get(method) or types.METHOD_TO_TYPES[method][2]
        return codec.structure(params, kind) if kind else None

    def _handles(self, method: str) -> bool:
        return method in self.fm.features or method in self.fm.builtin_features

    def _take_request(self, request_id: int | str, method: str, params: Any) -> None:
        is_notification = types.METHOD_TO_TYPES.get(method, (None, True))[1] is None
        if is_notification or not self._handles(method):
            text = f"There is no request {one_line(method)}."
            return self._reject(request_id, _CODES.MethodNotFound, text, "method")
        if self._workspace is None and method != types.INITIALIZE:
            return self._reject(request_id, _CODES.ServerNotInitialized, "Send initialize first.")
        if self._shutdown or (self._workspace and method == types.INITIALIZE):
            text = f"{method} cannot follow {'shutdown' if self._shutdown else 'initialize'}."
            return self._reject(request_id, _CODES.InvalidRequest, text)
        try:
            typed = self._params(method, params)
        except UserError as error:
            return self.outbox.write(codec.user_error_response(request_id, error))
        self.handle_message(JsonRPCRequestMessage(request_id, method, "2.0", typed))
        return None

    def _take_notification(self, method: str, params: Any) -> None:
        if method == types.EXIT:
            self.has_exited = True
        elif self._workspace and (self._handles(method) or method == types.CANCEL_REQUEST):
            try:
                typed = self._params(method, params)
                self._check_open(typed)
            except UserError as error:
                return self._log_error(f"{method}: {error.message}")
            self.handle_message(JsonRPCNotification(method, "2.0", typed))
        return None

    def _check_open(self, params: object) -> None:
        if isinstance(params, types.DidChangeTextDocumentParams):
            uri = params.text_document.uri
            if unquote(uri) not in self.workspace.text_documents:
                raise UserError("notFound", f"{one_line(uri)} is not open.")

    def _take_response(self, request_id: Any, message: dict[str, Any]) -> None:
        # The ids of the client's own requests are in the same table of futures.
        if request_id in self._result_types:
            error = types.ResponseError(code=0, message="refused") if "error" in message else None
            self._handle_response(request_id, message.get("result"), error)

    def _log_error(self, text: str) -> None:
        """Put an error in the client's log, since a notification has no answer to carry it."""
        params = types.LogMessageParams(type=types.MessageType.Error, message=text)
        self.outbox.write(codec.notification(types.WINDOW_LOG_MESSAGE, params))

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(
        self, params: types.InitializeParams
    ) -> Generator[Any, Any, types.InitializeResult]:
        result: types.InitializeResult = yield from super().lsp_initialize(params)
        result.capabilities.experimental = {"kanna": {"version": PROTOCOL_VERSION}}
        return result

    def _send_data(self, data: Any) -> None:
        self.outbox.write(codec.frame(data))

    def _send_handler_result(self, future: Future[Any], *, msg_id: int | str) -> None:
        if future.cancelled():
            code: int = types.LSPErrorCodes.RequestCancelled
            response = codec.error_response(msg_id, code, "Cancelled.", reason="cancelled")
            return self.outbox.write(response)
        try:
            if inspect.iscoroutine(result := future.result()):
                return self._answer_when_done(msg_id, result)
            if isinstance(result, codec.Encoded):
                pieces = codec.response_in_pieces(msg_id, result)
                # Under an id that no client knows, since half a frame must not be cancelled.
                self._track(new_id("answer"), self.outbox.write_long(pieces))
                return None
            response = codec.frame({"jsonrpc": "2.0", "id": msg_id, "result": result})
        except UserError as error:
            response = codec.user_error_response(msg_id, error)
        except Exception:
            log.exception("A request broke down")
            code = _CODES.InternalError
            response = codec.error_response(msg_id, code, OWN_FAULT, reason="internal")
        return self.outbox.write(response)

    def _answer_when_done(self, msg_id: int | str, work: Coroutine[Any, Any, Any]) -> None:
        """Answer in the step that ends `work`, so that no newer notification comes first."""
        outcome = Future[Any]()
        outcome.add_done_callback(partial(self._send_handler_result, msg_id=msg_id))

        async def finish() -> None:
            try:
                outcome.set_result(await work)
            except Exception as error:  # noqa: BLE001 - the answer reports it
                outcome.set_exception(error)

        def cancel_if_unanswered(_: object) -> None:
            work.close()
            outcome.cancel()

        self._track(msg_id, finish()).add_done_callback(cancel_if_unanswered)

    def _track(self, key: int | str, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        task = self._request_futures[key] = cast(Future[Any], asyncio.create_task(work))
        task.add_done_callback(lambda _: self._request_futures.pop(key, None))
        return task

    def _check_handler_result(self, future: Future[Any]) -> None:
        error = None if future.cancelled() else future.exception()
        if isinstance(error, UserError):
            self._log_error(error.message)
        elif error:
            log.error("A notification broke down", exc_info=error)
            self._log_error(OWN_FAULT)

    def _execute_handler(
        self, msg_id: int | str, handler: Any, callback: Any, *args: Any, **kwargs: Any
    ) -> None:
        def done(future: Future[Any]) -> None:
            # Stock pygls keeps one for every didOpen and didChange.
            self._request_futures.pop(msg_id, None)
            callback(future)

        super()._execute_handler(msg_id, handler, done, *args, **kwargs)

    async def finish_requests(self, seconds: float) -> None:
        futures: list[object] = list(self._request_futures.values())
        if running := [each for each in futures if isinstance(each, asyncio.Task)]:
            await asyncio.wait(running, timeout=seconds)

    def cancel_requests(self) -> None:
        for future in list(self._request_futures.values()):
            future.cancel()

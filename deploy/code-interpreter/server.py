"""E2B's code interpreter API, on port 49999 of a sandbox. The daemon has checked the token."""
import asyncio
import base64
import contextlib
import json
import logging
import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tornado import web
from tornado.httpserver import HTTPServer

from context import Context, StartFailed
from kernel import FOLDER, Cell
from output import Output

PORT = 49999
HOME = "/home/user"
DEFAULT = "default"
PYTHON = (None, "", "python", "python3", "py")
MAX_BODY_MIB = 8
MAX_HEAD_BYTES = 1 << 20
MAX_CONTEXTS = 8
MAX_CALLS = 32  # in one context
MAX_VARIABLES = 1000

contexts: dict[str, Context] = {}


class Refusal(web.HTTPError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status)
        self.message = message


def parse_object(text: bytes, what: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise Refusal(400, f"{what} must be a JSON object")


def check_text(value: object, what: str) -> str:
    with contextlib.suppress(UnicodeError):
        if isinstance(value, str):
            return value.encode().decode()
    raise Refusal(400, f"{what} must be a string of valid Unicode")


def check_env(env: object, what: str) -> dict[str, str]:
    if not isinstance(env, dict):
        raise Refusal(400, f"{what} must be an object")
    for name, value in env.items():
        if not name or "=" in name or "\0" in check_text(name, f"a name in {what}"):
            raise Refusal(400, f"{name!r:.80} in {what} is not a variable's name")
        if "\0" in check_text(value, f"{name:.80} in {what}"):
            raise Refusal(400, f"{name:.80} in {what} must not hold a NUL")
    return env


def check_language(language: object) -> None:
    if (language.lower() if isinstance(language, str) else language) not in PYTHON:
        raise Refusal(400, f"the language {language!r:.80} is not offered; only python is")


def find_context(name: str) -> Context:
    if name == DEFAULT and name not in contexts:
        contexts[name] = Context(name, HOME)
    if name not in contexts:
        raise Refusal(404, f"there is no context {name!r:.80}")
    return contexts[name]


@web.stream_request_body
class Handler(web.RequestHandler):
    """Reads even an oversized body to its end, since a client cannot hear a refusal sooner."""

    def prepare(self) -> None:
        self.abandoned = asyncio.Event()
        self._body = bytearray()

    def data_received(self, chunk: bytes) -> None:
        if len(self._body) <= MAX_BODY_MIB << 20:
            self._body += chunk

    def on_connection_close(self) -> None:
        super().on_connection_close()
        self.abandoned.set()

    def read_fields(self) -> dict[str, Any]:
        body, self._body = bytes(self._body), bytearray()
        if len(body) > MAX_BODY_MIB << 20:
            raise Refusal(413, f"a request may have at most {MAX_BODY_MIB} MiB")
        return parse_object(body or b"{}", "the body")

    def reply(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(value))

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details["exc_info"][1]
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write(error.message if isinstance(error, Refusal) else str(error))


class Execute(Handler):
    async def post(self) -> None:
        fields = self.read_fields()
        check_language(fields.get("language"))
        context = find_context(check_text(fields.get("context_id") or DEFAULT, "context_id"))
        cell = Cell(code=check_text(fields.get("code"), "code"),
                    session_env=self._session_env(),
                    call_env=check_env(fields.get("env_vars") or {}, "env_vars"),
                    output=Output(self._send), abandoned=self.abandoned)
        if len(cell.call_env) > MAX_VARIABLES:
            raise Refusal(400, f"env_vars may have at most {MAX_VARIABLES} variables")
        if context.calls >= MAX_CALLS:
            raise Refusal(429, f"a context may have at most {MAX_CALLS} calls at once")
        self.set_header("Content-Type", "application/x-ndjson")
        self.flush()  # the SDK's timeoutMs counts from the head
        await context.run(cell)
        cell.output.end()

    def _session_env(self) -> dict[str, str]:
        """The server starts before the claim, so the daemon tells it with each request."""
        name = "X-Warmbox-Env"
        try:
            text = base64.b64decode(self.request.headers.get(name, ""))
        except ValueError:
            raise Refusal(400, f"{name} must be base64") from None
        return check_env(parse_object(text or b"{}", name), name)

    def _send(self, line: str) -> None:
        if not self.abandoned.is_set():
            self.write(line)
            self.flush()


class Contexts(Handler):
    def get(self) -> None:
        self.reply([context.describe() for context in contexts.values()])

    async def post(self) -> None:
        fields = self.read_fields()
        check_language(fields.get("language"))
        cwd = os.path.normpath(os.path.join(HOME, check_text(fields.get("cwd") or "", "cwd")))
        if not os.path.isdir(cwd):
            raise Refusal(400, f"cwd {cwd!r:.200} is not a folder")
        if len(contexts.keys() | {DEFAULT}) >= MAX_CONTEXTS:
            raise Refusal(429, f"a sandbox may have at most {MAX_CONTEXTS} contexts; remove one")
        context = Context(str(uuid.uuid4()), cwd)
        contexts[context.name] = context
        try:
            await context.start()
        except StartFailed:
            await remove(context)
            raise
        if self.abandoned.is_set():
            await remove(context)
        self.reply(context.describe())


async def remove(context: Context) -> None:
    contexts.pop(context.name, None)
    await context.remove()


class Remove(Handler):
    async def delete(self, name: str) -> None:
        await remove(find_context(name))


class Restart(Handler):
    async def post(self, name: str) -> None:
        await find_context(name).restart()


class Health(Handler):
    def get(self) -> None:
        self.reply("OK")


async def serve() -> None:
    # Each kernel has a thread that waits for its end, and one that is replaced may linger.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * MAX_CONTEXTS))
    logging.getLogger("tornado.access").disabled = True
    routes = web.Application([("/execute", Execute), ("/contexts", Contexts),
                              ("/contexts/([^/]+)", Remove), ("/contexts/([^/]+)/restart", Restart),
                              ("/health", Health)])
    server = HTTPServer(routes, max_header_size=MAX_HEAD_BYTES, max_body_size=sys.maxsize)
    default, served = find_context(DEFAULT), FOLDER / "served"
    if not served.exists():  # else a server was killed, and the next call starts the kernel
        await default.start()
        served.touch()
    server.listen(PORT, "127.0.0.1")
    await asyncio.Event().wait()


if __name__ == "__main__":
    try:
        asyncio.run(serve())
    except StartFailed as failure:
        sys.exit(str(failure))

"""What a call sends back: Jupyter's messages as E2B's lines of JSON."""
import json
import re
import time
from collections.abc import Callable
from typing import Any

MAX_OUTPUT_MIB = 32
MAX_ERROR_CHARACTERS = 64 * 1024
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "application/vnd.e2b.data+json": "data",
}


def shorten(text: str) -> str:
    half = MAX_ERROR_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


class Output:
    """Its limit is also the most that a client which does not read makes the server hold."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._room = MAX_OUTPUT_MIB << 20
        self._error: dict[str, str] = {}

    def stream(self, name: str, text: str) -> None:
        self._send_within_limit(type=name, text=text, timestamp=time.time_ns())

    def notice(self, text: str) -> None:
        self._write(self._line(type="stderr", text=f"warmbox: {text}\n", timestamp=time.time_ns()))

    def count(self, number: int) -> None:
        self._send_within_limit(type="number_of_executions", execution_count=number)

    def result(self, bundle: dict[str, Any], is_main: bool) -> None:
        fields = {FORMATS[kind]: value for kind, value in bundle.items() if kind in FORMATS}
        if extra := {kind: value for kind, value in bundle.items() if kind not in FORMATS}:
            fields["extra"] = extra
        text = fields.get("text")
        if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            fields["text"] = text[1:-1]  # a string comes without its quotes
        for image in fields.keys() & {"png", "jpeg", "pdf"}:
            fields[image] = str(fields[image]).strip()
        self._send_within_limit(type="result", is_main_result=is_main, **fields)

    def error(self, name: str, value: str, traceback: str = "") -> None:
        """A call has one error, the latest, which `end` sends whatever the limit."""
        self._error = {"name": name, "value": value, "traceback": COLOUR.sub("", traceback)}

    def end(self) -> None:
        if self._error:
            fields = {key: shorten(text) for key, text in self._error.items()}
            self._write(self._line(type="error", **fields))

    def _send_within_limit(self, **fields: Any) -> None:
        if self._room < 0:
            return
        line = self._line(**fields)
        self._room -= len(line)
        if self._room >= 0:
            self._write(line)
        else:
            self.notice(f"a call's output is limited to {MAX_OUTPUT_MIB} MiB; the rest is dropped")

    @staticmethod
    def _line(**fields: Any) -> str:
        return json.dumps(fields) + "\n"

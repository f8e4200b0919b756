"""One ipykernel process, from its start to its end, and the cells that it runs."""
import asyncio
import codecs
import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import zmq
import zmq.asyncio
from jupyter_client.session import Session

from output import Output

LAUNCH = Path(__file__).with_name("launch.py")
FOLDER = Path("/run/interpreter")
PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
INTERRUPTS = 5  # a second apart, before the kernel is killed
PIPE_BYTES = 1 << 20  # the most that one can hold
LAST_WORDS = 2000


@dataclass
class Cell:
    code: str
    session_env: dict[str, str]
    call_env: dict[str, str]
    output: Output
    abandoned: asyncio.Event  # its client has left
    id: str = ""
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Pipe:
    """Passes on a process's output as text."""

    def __init__(self, name: str, file: IO[bytes], receive: Callable[[str, str], None]) -> None:
        self._name, self._file, self._receive = name, file, receive
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        os.set_blocking(file.fileno(), False)
        asyncio.get_running_loop().add_reader(file, self.drain)

    def drain(self) -> None:
        if self._file.closed:
            return
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._file.fileno(), PIPE_BYTES)
            if text := self._decoder.decode(data, final=not data):
                self._receive(self._name, text)
            if not data:
                self.close()

    def close(self) -> None:
        if not self._file.closed:
            asyncio.get_running_loop().remove_reader(self._file)
            self._file.close()


def describe_end(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    if status == -signal.SIGKILL:
        return "was killed, most likely for running out of memory"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


class Kernel:
    """It sets no timer while idle and no deadline ever, so a freeze of any length is harmless."""

    def __init__(self, cwd: str) -> None:
        self.end = ""  # once it is gone or doomed: why, as in "the kernel exited with status 1"
        self.last_words = ""  # of what it printed outside any cell
        self._cell: Cell | None = None
        self._settled = asyncio.Event()  # it is ready, or gone
        self._folder = Path(tempfile.mkdtemp(dir=FOLDER))
        self._session = Session(key=secrets.token_hex().encode())  # type: ignore[no-untyped-call]
        try:
            self._process = self._spawn(cwd)
        except OSError:
            shutil.rmtree(self._folder)
            raise
        assert self._process.stdout and self._process.stderr
        self._pipes = [Pipe("stdout", self._process.stdout, self._on_text),
                       Pipe("stderr", self._process.stderr, self._on_text)]
        self._shell = self._connect(zmq.DEALER, PORTS["shell_port"])
        self._iopub = self._connect(zmq.SUB, PORTS["iopub_port"])
        self._iopub.setsockopt(zmq.SUBSCRIBE, b"")
        self._life = asyncio.create_task(self._live())

    async def started(self) -> bool:
        await self._settled.wait()
        return not self.end

    async def run(self, cell: Cell) -> None:
        """Returns once the kernel is free again, or gone. The caller runs one cell at a time."""
        self._drain()
        self._cell = cell
        cell.id = self._request(
            "execute_request",
            {"code": cell.code, "silent": False, "allow_stdin": False, "stop_on_error": False},
            {"session_env": cell.session_env, "call_env": cell.call_env})
        interrupter = asyncio.create_task(self._interrupt_once_abandoned(cell))
        await cell.done.wait()
        interrupter.cancel()
        self._drain()
        self._cell = None

    async def stop(self, why: str) -> None:
        self._kill(why)
        await asyncio.shield(self._life)

    def _spawn(self, cwd: str) -> subprocess.Popen[bytes]:
        connection = self._folder / "connection.json"
        connection.write_text(json.dumps({"transport": "ipc", "ip": f"{self._folder}/socket",
                                          "key": self._session.key.decode(), **PORTS}))
        return subprocess.Popen([sys.executable, "-P", LAUNCH, connection, cwd], cwd=self._folder,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, start_new_session=True)

    def _connect(self, kind: int, port: int) -> zmq.asyncio.Socket:
        socket = zmq.asyncio.Context.instance().socket(kind)
        socket.setsockopt(zmq.RCVHWM, 0)  # or the kernel would drop messages
        socket.setsockopt(zmq.RECONNECT_IVL, 20)
        socket.connect(f"ipc://{self._folder}/socket-{port}")
        return socket

    def _request(self, kind: str, content: dict[str, Any], metadata: dict[str, Any]) -> str:
        message = self._session.msg(kind, content, metadata=metadata)
        self._shell.send_multipart(self._session.serialize(message))
        return str(message["msg_id"])

    async def _live(self) -> None:
        listener = asyncio.create_task(self._listen())
        # Not collected yet, so that its process group cannot become another's.
        await asyncio.to_thread(os.waitid, os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT)
        self._signal(signal.SIGKILL)
        status = self._process.wait()
        self.end = self.end or f"the kernel {describe_end(status)}"
        listener.cancel()
        self._drain()
        for pipe in self._pipes:
            pipe.close()
        for socket in self._shell, self._iopub:
            socket.close(linger=0)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._settled.set()
        if self._cell:
            self._cell.done.set()

    async def _listen(self) -> None:
        # What is published before the subscription has arrived is lost.
        while not await self._iopub.poll(20):
            self._request("kernel_info_request", {}, {})
            await self._shell.recv_multipart()
        self._settled.set()
        while True:
            frames = await self._iopub.recv_multipart()
            with contextlib.suppress(KeyError, TypeError, ValueError):  # a cell can send anything
                self._on_message(self._session.deserialize(
                    self._session.feed_identities(frames)[1]))
            while await self._shell.poll(0):  # replies add nothing to what is published
                await self._shell.recv_multipart()
            await asyncio.sleep(0)  # none of the above yields while messages keep coming

    def _on_message(self, message: dict[str, Any]) -> None:
        cell, kind, content = self._cell, message["msg_type"], message["content"]
        if not cell or message["parent_header"].get("msg_id") != cell.id:
            return
        self._drain()
        if kind == "execute_input":
            cell.output.count(content["execution_count"])
        elif kind in ("execute_result", "display_data", "update_display_data"):
            cell.output.result(dict(content["data"]), is_main=kind == "execute_result")
        elif kind == "error":
            cell.output.error(content["ename"], content["evalue"], "\n".join(content["traceback"]))
        elif kind == "status" and content["execution_state"] == "idle":
            cell.done.set()

    def _on_text(self, name: str, text: str) -> None:
        if self._cell:
            self._cell.output.stream(name, text)
        else:
            self.last_words = (self.last_words + text)[-LAST_WORDS:]

    def _drain(self) -> None:
        for pipe in self._pipes:
            pipe.drain()

    async def _interrupt_once_abandoned(self, cell: Cell) -> None:
        await cell.abandoned.wait()
        for _ in range(INTERRUPTS):
            self._signal(signal.SIGINT)
            await asyncio.sleep(1)
        self._kill("the kernel was killed, since an abandoned call ignored its interrupts")

    def _kill(self, why: str) -> None:
        self.end = self.end or why
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, number)

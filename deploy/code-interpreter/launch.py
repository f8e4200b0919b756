"""launch.py CONNECTION_FILE CWD: becomes an ipykernel that has paid its first-use costs."""
import asyncio
import contextlib
import ctypes
import datetime
import importlib
import io
import json
import math
import os
import signal
import site
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import pandas  # type: ignore[import]
from ipykernel.kernelapp import IPKernelApp
from IPython.core.compilerop import CachingCompiler  # type: ignore[import]
from IPython.display import display  # type: ignore[import]
from jupyter_client.jsonutil import json_clean, json_default

MAX_VALUES = 100_000  # in a result's `json` or `data`
PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)

OPTIONS = [
    "--HistoryManager.enabled=False",
    "--InteractiveShell.colors=NoColor",
    "--InteractiveShell.display_page=True",
]


class App(IPKernelApp):
    # Output stays on descriptors 1 and 2, which the server reads. ipykernel's own capture reorders
    # what child processes print, and loses what they print just before a cell ends.
    outstream_class: Any = None


class Environment:
    """Applies the variables that the server puts in a request's metadata."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._of_session: dict[str, str] = {}
        self._hidden: dict[str, str | None] = {}

    def enter(self) -> None:
        self.leave()  # an interrupt may have cut it short
        metadata = self._kernel.get_parent("shell").get("metadata", {})
        of_session, of_call = metadata.get("session_env", {}), metadata.get("call_env", {})
        # Only what is new, so that a cell's own changes last.
        os.environ.update(of_session.items() - self._of_session.items())
        self._of_session = of_session
        self._hidden = {name: os.environ.get(name) for name in of_call}
        os.environ.update(of_call)
        time.tzset()

    def leave(self) -> None:
        for name, value in self._hidden.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._hidden = {}


class Stream:
    """Mends stdout or stderr after a cell has closed it: ipykernel could never end that cell."""

    def __init__(self, name: str, descriptor: int) -> None:
        self._name, self._descriptor, self._spare = name, descriptor, os.dup(descriptor)

    def settle(self) -> None:
        try:
            os.fstat(self._descriptor)
        except OSError:
            os.dup2(self._spare, self._descriptor)
        LIBC.fflush(None)
        try:
            getattr(sys, self._name).flush()
        except Exception:
            setattr(sys, self._name, open(self._descriptor, "w", buffering=1, encoding="utf-8",
                                          errors="backslashreplace", closefd=False))


def show_other_figures() -> None:
    """Those of a backend such as Agg, which code often chooses by habit."""
    pyplot = sys.modules["matplotlib.pyplot"]
    if "inline" not in pyplot.get_backend():
        for number in pyplot.get_fignums():
            display(pyplot.figure(number))
        pyplot.close("all")


def pack(message: Any) -> bytes:
    """In ASCII, since Jupyter's own UTF-8 cannot hold half of a surrogate pair."""
    try:
        return json.dumps(message, default=json_default, allow_nan=False).encode()
    except (TypeError, ValueError):
        return json.dumps(json_clean(message)).encode()  # type: ignore[no-untyped-call]


def plain(value: Any, budget: Iterator[int]) -> Any:
    """The value in JSON's types. Raises ValueError once it has used up the budget."""
    if next(budget, None) is None:
        raise ValueError("too many values")
    if value is None or value is pandas.NA or value is pandas.NaT:
        return None
    if pandas.api.types.is_bool(value):
        return bool(value)
    if pandas.api.types.is_integer(value):
        return int(value)
    if pandas.api.types.is_float(value):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): plain(item, budget) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, budget) for item in value]
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def as_json(value: Any) -> Any:
    try:
        return plain(value, iter(range(MAX_VALUES)))
    except Exception:  # an object's own __str__ can raise anything
        return None


def as_data(frame: Any) -> dict[str, Any]:
    if frame.size > MAX_VALUES or not frame.columns.is_unique:
        return {}
    data = as_json({name: column.tolist() for name, column in frame.items()})
    return {} if data is None else {"application/vnd.e2b.data+json": data}


def adapt(shell: Any, kernel: Any) -> None:
    environment = Environment(kernel)
    shell.events.register("pre_execute", environment.enter)
    shell.events.register("post_execute", environment.leave)
    for stream in Stream("stdout", 1), Stream("stderr", 2):
        shell.events.register("post_execute", stream.settle)
    shell.events.register("post_execute", show_other_figures)
    kernel.session.pack = pack
    # Commands and uploads add modules between cells, also in a folder that is not there yet.
    shell.events.register("pre_execute", importlib.invalidate_caches)
    if site.getusersitepackages() not in sys.path:
        sys.path.append(site.getusersitepackages())

    formatter = shell.display_formatter
    formatter.mimebundle_formatter.for_type(pandas.DataFrame, as_data)
    for kind in dict, list:
        formatter.formatters["application/json"].for_type(kind, as_json)
    shell.compile = CachingCompiler()  # ipykernel's own writes to /tmp to name a cell
    # IPython's own would end the kernel.
    shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    shell.ask_exit = sys.exit


def warm_up(shell: Any) -> None:
    shell.enable_matplotlib("inline")
    frame = pandas.DataFrame({"x": [1, 2], "y": [3.0, 4.0]})
    figure = frame.plot(title="warm").figure
    for value in frame, figure:
        shell.display_formatter.format(value)
    sys.modules["matplotlib.pyplot"].close(figure)


@contextlib.contextmanager
def off_the_volume() -> Iterator[None]:
    """Even choosing a temporary folder writes to it, and so does listing the fonts."""
    here = tempfile.tempdir = os.environ["IPYTHONDIR"] = os.getcwd()
    cache_was_set = "XDG_CACHE_HOME" in os.environ
    os.environ.setdefault("XDG_CACHE_HOME", here)
    yield
    tempfile.tempdir = None
    if not cache_was_set:
        del os.environ["XDG_CACHE_HOME"]


def main(connection_file: str, cwd: str) -> None:
    LIBC.prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    with off_the_volume():
        app: Any = App.instance()
        app.initialize(["-f", connection_file, *OPTIONS])
        adapt(app.shell, app.kernel)
        warm_up(app.shell)

    # This makes a signal wake the loop. Otherwise a cell that awaits would miss its interrupt.
    asyncio.get_event_loop().add_signal_handler(signal.SIGINT, lambda: None)
    os.chdir(cwd)  # only now, so that a session's own random.py cannot break the imports
    sys.argv = [""]  # for scripts that parse their arguments
    app.start()


if __name__ == "__main__":
    main(*sys.argv[1:])

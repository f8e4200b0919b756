"""A context: a working directory, a queue of calls, and one kernel after another."""
import asyncio
import contextlib

from kernel import Cell, Kernel


class StartFailed(Exception):
    pass


class Context:
    def __init__(self, name: str, cwd: str) -> None:
        self.name, self.cwd = name, cwd
        self.calls = 0  # running or waiting
        self._kernel: Kernel | None = None
        self._turn = asyncio.Lock()
        self._removed = False
        self._untold_loss = ""

    def describe(self) -> dict[str, str]:
        return {"id": self.name, "language": "python", "cwd": self.cwd}

    async def start(self) -> Kernel:
        """Gives a kernel that is ready."""
        while not self._removed:
            if self._kernel and self._kernel.end:
                self._untold_loss, self._kernel = self._kernel.end, None
            kernel = self._kernel or self._launch()
            if await kernel.started():
                return kernel
            if kernel is self._kernel:  # else a restart or a removal has overtaken it
                self._kernel = None
                raise StartFailed(f"{kernel.end} while it started: {kernel.last_words.strip()}")
        raise StartFailed("the context was removed")

    async def run(self, cell: Cell) -> None:
        self.calls += 1
        try:
            async with self._turn:
                await self._run(cell)
        except StartFailed as failure:
            cell.output.error("KernelDied", str(failure))
        finally:
            self.calls -= 1

    async def restart(self) -> None:
        await self._stop("the context was restarted")
        await self.start()

    async def remove(self) -> None:
        self._removed = True
        await self._stop("the context was removed")

    async def _run(self, cell: Cell) -> None:
        kernel = await self.start()
        if cell.abandoned.is_set():
            return
        if self._untold_loss:
            cell.output.notice(f"{self._untold_loss}; earlier variables are lost")
            self._untold_loss = ""
        await kernel.run(cell)
        if not kernel.end:
            return
        cell.output.error("KernelDied", f"{kernel.end}; its variables are lost")
        if kernel is self._kernel:
            self._kernel = None
            self._untold_loss = kernel.end if cell.abandoned.is_set() else ""
            with contextlib.suppress(StartFailed):  # the next call tries again, and reports it
                self._launch()

    def _launch(self) -> Kernel:
        try:
            self._kernel = Kernel(self.cwd)
        except OSError as error:
            raise StartFailed(f"the kernel could not be started: {error}") from error
        return self._kernel

    async def _stop(self, why: str) -> None:
        kernel, self._kernel, self._untold_loss = self._kernel, None, ""
        if kernel:
            await kernel.stop(why)

"""Runs in a sandbox, and prints a line for each entry of the volume, with all that is saved."""
import contextlib
import hashlib
import os
import stat

SPARSE_BYTES = 16 << 20
first_names = {}


@contextlib.contextmanager
def readable(path, mode):
    """Touches only what its owner cannot read, since a touch could hide a missed change."""
    needed = {stat.S_IFDIR: 0o500, stat.S_IFREG: 0o400}.get(stat.S_IFMT(mode), 0)
    locked = mode & needed != needed
    if locked:
        os.chmod(path, mode | needed)
    yield
    if locked:
        os.chmod(path, mode)


def digest(contents):
    return hashlib.sha256(contents).hexdigest()[:24]


def attributes(path):
    names = sorted(name for name in os.listxattr(path) if name.startswith("user."))
    return {name: digest(os.getxattr(path, name)) for name in names}


def facts(path, info):
    """Reading leaves no atime, which on a tmpfs would make the file look changed."""
    yield from (path, stat.filemode(info.st_mode), info.st_mtime_ns)
    if stat.S_ISDIR(info.st_mode):
        yield attributes(path)
        return
    yield from (info.st_nlink, first_names.setdefault(info.st_ino, path))
    if stat.S_ISLNK(info.st_mode):
        yield os.readlink(path)
    elif stat.S_ISREG(info.st_mode):
        with open(os.open(path, os.O_RDONLY | os.O_NOATIME), "rb") as file:
            yield from (info.st_size, digest(file.read()), attributes(path))
        if info.st_size >= SPARSE_BYTES and info.st_blocks * 512 < info.st_size / 2:
            yield "sparse"


def describe(path):
    info = os.lstat(path)
    with readable(path, info.st_mode):
        print(*map(ascii, facts(path, info)))
        if stat.S_ISDIR(info.st_mode):
            for name in sorted(os.listdir(path)):
                describe(os.path.join(path, name))


for root in b"/workspace", b"/home/user", b"/tmp":
    describe(root)

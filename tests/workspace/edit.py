"""edit.py SEED COUNT: runs in a sandbox, and makes that many random edits to the volume."""
import contextlib
import errno
import glob
import mmap
import os
import random
import shutil
import socket
import stat
import sys

ROOTS = [b"/workspace", b"/home/user", b"/tmp"]
NAMES = [b"a", b"A", b"a.b", b"a-b", b"a b", b"-rf", b"...", b" ", b"\n", b"\\", b"*", b"\x01",
         b"\xff\xfe", "\u00e9".encode(), "e\u0301".encode(), b"lost+found", b"tmp", b"workspace"]
MODES = [0, 0o111, 0o200, 0o444, 0o500, 0o600, 0o644, 0o755, 0o777, 0o1777, 0o2750, 0o4755, 0o7777]
# A random edit may ask for the impossible, such as to move a folder into itself.
REFUSALS = {errno.EACCES, errno.EPERM, errno.EEXIST, errno.ENOENT, errno.EISDIR, errno.ENOTDIR,
            errno.ENOTEMPTY, errno.EXDEV, errno.EINVAL, errno.ELOOP}

rng = random.Random(sys.argv[1])


def entries(folder):
    with contextlib.suppress(PermissionError):
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            yield path, mode
            if stat.S_ISDIR(mode):
                yield from entries(path)


def existing(*types, besides=()):
    """A path that has one of these types, or any."""
    paths = [path for root in ROOTS for path, mode in entries(root)
             if not types or stat.S_IFMT(mode) in types] + list(besides)
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "there is none yet")
    return rng.choice(paths)


def a_file():
    return existing(stat.S_IFREG)


def fresh(longest=255):
    odd = rng.randbytes(rng.choice([1, 3, 9, longest])).replace(b"/", b"_").replace(b"\0", b"_")
    return os.path.join(existing(stat.S_IFDIR, besides=ROOTS), rng.choice([odd, rng.choice(NAMES)]))


def a_size():
    """Whatever limits blocks, chunks and packs have, they are powers of two."""
    return rng.choice([0, rng.randrange(300), (1 << rng.randrange(22)) + rng.randrange(-1, 2)])


def contents(size):
    return rng.choice([rng.randbytes, rng.randbytes, bytes, lambda n: (b"text\n" * n)[:n]])(size)


def write(path, flags, data, offset=0):
    fd = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
    os.pwrite(fd, data, offset)
    os.close(fd)


def make_file(path=None):
    write(path or fresh(), os.O_CREAT | os.O_EXCL, contents(a_size()))


def make_sparse_file():
    path = fresh()
    write(path, os.O_CREAT | os.O_EXCL, contents(rng.randrange(9000)), rng.randrange(16 << 20))
    os.truncate(path, (16 << 20) + a_size())


def make_folder(path=None):
    os.mkdir(path or fresh(longest=20))


def make_fifo(path=None):
    os.mkfifo(path or fresh())


def make_symlink(path=None):
    targets = [existing(besides=ROOTS), b"..", b"/etc/passwd", rng.choice(NAMES), b"x" * 4095]
    os.symlink(rng.choice(targets), path or fresh())


def make_hard_link():
    source = existing(stat.S_IFREG, stat.S_IFIFO, stat.S_IFLNK)
    os.link(source, rng.choice([fresh(), source[:-1] + b"+"]), follow_symlinks=False)


def copy():
    with open(a_file(), "rb") as source:
        write(fresh(), os.O_CREAT | os.O_EXCL, source.read(1 << 21))


def remove():
    path = existing()
    (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
    return path


def change_type():
    rng.choice([make_file, make_folder, make_fifo, make_symlink])(remove())


def rename():
    os.rename(existing(), rng.choice([fresh(longest=20), existing()]))


def swap_folders():
    one, other = existing(stat.S_IFDIR), existing(stat.S_IFDIR)
    aside = one[:-1] + b"~"
    os.rename(one, aside)
    os.rename(other, one)
    os.rename(aside, other)


def truncate():
    os.truncate(a_file(), a_size())


def append():
    write(a_file(), os.O_APPEND, contents(a_size()))


def overwrite_part():
    write(a_file(), 0, contents(rng.randrange(5000)), a_size())


def rewrite_and_put_mtime_back():
    path = a_file()
    info = os.stat(path)
    write(path, 0, rng.randbytes(min(info.st_size, 1 << 21)))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


def write_through_mapping():
    with open(a_file(), "r+b") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return None
        mapping = mmap.mmap(file.fileno(), size)
    mapping[0] ^= 0x55
    mapping[rng.randrange(size)] = rng.randrange(256)
    return mapping


def leave_mapper():
    """Leaves a process that writes to a dirty page whenever it is called. No event tells of it."""
    mapping = write_through_mapping()
    if mapping is None:
        return
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/run/mapper-{os.urandom(8).hex()}")
        listener.listen()
        if os.fork() == 0:
            while True:
                with listener.accept()[0]:
                    mapping[0] = (mapping[0] + 1) % 256


def call_mappers():
    for path in glob.glob("/run/mapper-*"):
        # One whose file was truncated dies of SIGBUS.
        with socket.socket(socket.AF_UNIX) as caller, contextlib.suppress(ConnectionError):
            caller.connect(path)
            caller.recv(1)


def change_mode():
    os.chmod(existing(stat.S_IFREG, stat.S_IFDIR, stat.S_IFIFO), rng.choice(MODES))


def change_time():
    when = rng.choice([0, 1, -10**17, 2**31 * 10**9, rng.randrange(4 * 10**18)])
    os.utime(existing(besides=ROOTS), ns=(when, when), follow_symlinks=False)


def change_attribute():
    path = existing(stat.S_IFREG, stat.S_IFDIR, besides=ROOTS)
    name = b"user." + rng.choice(NAMES[:5] + [b"\xff"])
    if os.fsdecode(name) in os.listxattr(path):
        os.removexattr(path, name)
    else:
        os.setxattr(path, name, rng.randbytes(rng.choice([0, 1, 300])))


EDITS = {make_file: 16, make_sparse_file: 0.5, make_folder: 8, make_fifo: 1, make_symlink: 3,
         make_hard_link: 5, copy: 2, remove: 2, change_type: 3, rename: 8, swap_folders: 3,
         truncate: 3, append: 3, overwrite_part: 3, rewrite_and_put_mtime_back: 4,
         write_through_mapping: 2, leave_mapper: 2, change_mode: 4, change_time: 4,
         change_attribute: 4}

call_mappers()
left = int(sys.argv[2])
while left > 0:
    edit, = rng.choices(list(EDITS), EDITS.values())
    try:
        edit()
        left -= 1
    except OSError as error:
        if error.errno not in REFUSALS:
            raise

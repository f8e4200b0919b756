"""mocks.py FOLDER CERTIFICATE PUBLIC_ADDRESS PARENT_ADDRESS: the servers of the tests' internet.

Each listens on every address. Whatever arrives is appended to FOLDER/received, as a line of JSON,
before it is answered.
"""
import base64
import contextlib
import gzip
import hashlib
import io
import itertools
import json
import os
import socket
import ssl
import struct
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, StreamRequestHandler, ThreadingTCPServer, UDPServer

FOLDER, CERTIFICATE, PUBLIC_ADDRESS, PARENT_ADDRESS = sys.argv[1:]
MEMBERS_ONLY = ("api.example.com", "git.example.com", "github.com")
RECEIVED = open(f"{FOLDER}/received", "ab", buffering=0)
acknowledged = threading.Semaphore(0)
uploaded = threading.Semaphore(0)


def note(kind, **fields):
    RECEIVED.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")


def in_step(pieces):
    """Each piece waits until the client has acknowledged the one before."""
    yield pieces[0]
    for piece in pieces[1:]:
        acknowledged.acquire()
        yield piece


def wheel(name):
    info = f"{name}-1.0.dist-info"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{name}.py", "print('hello')\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


def tarball(name):
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}),
             "index.js": "console.log('hello')\n"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


class Web(BaseHTTPRequestHandler):
    """/NAME/REST is served by serve_NAME(REST), and any other path says hello."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def route(self):
        self.host = self.headers["Host"]
        path, _, self.query = self.path.partition("?")
        name, _, rest = path[1:].partition("/")
        if self.host.startswith("node-mirror.") and name != "npm":
            name, rest = "npm", path[1:]
        note("request", host=self.host, method=self.command, path=self.path,
             authorization=self.all_of("Authorization"), key=self.all_of("X-Api-Key"),
             tls=isinstance(self.connection, ssl.SSLSocket),
             address=self.connection.getsockname()[0].removeprefix("::ffff:"))
        is_private = name in ("git", "simple", "npm") and self.host in MEMBERS_ONLY
        if is_private and "Authorization" not in self.headers:
            self.body()
            self.reply(b"", 401, [("WWW-Authenticate", 'Basic realm="members"')])
        else:
            getattr(self, f"serve_{name}", self.serve_hello)(rest)

    do_GET = do_POST = do_PUT = do_DELETE = do_TRACE = route

    def log_message(self, *_):
        pass

    def all_of(self, header):
        return ", ".join(self.headers.get_all(header, [])) or None

    def pieces(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def body(self):
        return b"".join(self.pieces())

    def head(self, status, headers):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def reply(self, body, status=200, headers=()):
        self.head(status, [*headers, ("Content-Length", len(body))])
        self.wfile.write(body)

    def stream(self, pieces, framing="chunked"):
        chunked = framing == "chunked"
        self.head(200, [("Transfer-Encoding", "chunked") if chunked else ("Connection", "close")])
        for piece in itertools.chain(pieces, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if chunked else piece)

    def serve_hello(self, _):
        self.body()
        self.reply(b"hello\n")

    def serve_status(self, status):
        self.reply(b"", int(status), [("X-Twice", "one"), ("X-Twice", "two")])

    def serve_redirect(self, _):
        self.reply(b"", 302, [("Location", self.query)])

    def serve_mirror(self, _):
        self.reply(self.body())

    def serve_echo(self, manner):
        """Gives the credential back, as a careless server does."""
        value = self.all_of("Authorization") or self.all_of("X-Api-Key")
        if manner == "decoded":
            value = base64.b64decode(value.removeprefix("Basic ")).decode()
        line = f"{value}\n".encode()
        if manner == "split":
            self.stream(bytes([byte]) for byte in line)
        elif manner == "halves":
            self.stream(in_step([line[:-10], line[-10:]]))
        elif manner == "often":
            self.stream([line * 20000], "close")
        elif "gzip" in self.headers.get("Accept-Encoding", ""):
            self.reply(gzip.compress(line), headers=[("Content-Encoding", "gzip")])
        else:
            self.reply(line, headers=[("X-Echo", value)])

    def serve_events(self, framing):
        events = [b"data: %s\n\n" % data for data in (b"1", b"2", b"3", b"x" * (4 << 20))]
        self.stream(in_step(events), framing)

    def serve_acknowledge(self, _):
        acknowledged.release()
        self.reply(b"")

    def serve_upload(self, _):
        body = b""
        for piece in self.pieces():
            body += piece
            if piece.endswith(b"\n"):
                uploaded.release()
        self.reply(body)

    def serve_uploaded(self, _):
        """Answers once one more line of an upload has arrived."""
        uploaded.acquire()
        self.reply(b"")

    def serve_trickle(self, _):
        """A download that lasts until there is a file FOLDER/enough."""
        def drops():
            while not os.path.exists(f"{FOLDER}/enough"):
                yield b"drop\n"
                time.sleep(0.05)
        self.stream(drops())

    def serve_websocket(self, _):
        """Echoes short text frames."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.head(101, [("Upgrade", self.headers["Upgrade"]), ("Connection", "Upgrade"),
                        ("Sec-WebSocket-Accept", accept)])
        while start := self.rfile.read(6):
            masked = self.rfile.read(start[1] & 0x7F)
            text = bytes(a ^ b for a, b in zip(masked, itertools.cycle(start[2:])))
            self.wfile.write(bytes([0x81, len(text)]) + text)
        self.close_connection = True

    def serve_git(self, rest):
        variables = {f"HTTP_{name.upper().replace('-', '_')}": value
                     for name, value in self.headers.items()}
        variables.update(GIT_PROJECT_ROOT=FOLDER, GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="user",
                         PATH_INFO=f"/{rest}", QUERY_STRING=self.query, REQUEST_METHOD=self.command,
                         CONTENT_TYPE=self.headers.get("Content-Type", ""))
        output = subprocess.check_output(["/usr/bin/git", "http-backend"], input=self.body(),
                                         env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, headers=[line.split(": ", 1) for line in head.decode().split("\r\n")])

    def serve_simple(self, rest):
        """An index that has every package."""
        name, _, file = rest.partition("/")
        link = f'<!DOCTYPE html><a href="{name}-1.0-py3-none-any.whl">{name}</a>'
        self.reply(wheel(name) if file else link.encode(), headers=[("Content-Type", "text/html")])

    def serve_npm(self, rest):
        """A registry that has every package, and no advisories."""
        name, _, file = rest.partition("/")
        digest = base64.b64encode(hashlib.sha512(tarball(name)).digest()).decode()
        release = {"name": name, "version": "1.0.0",
                   "dist": {"tarball": f"https://{self.host}/npm/{name}/1.0.0.tgz",
                            "integrity": f"sha512-{digest}"}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
        if self.body():
            self.reply(b"{}")
        else:
            self.reply(tarball(name) if file else json.dumps(listing).encode())


class Shouter(StreamRequestHandler):
    """Neither HTTP nor TLS. It speaks first, and answers only once the client has finished."""

    def handle(self):
        self.wfile.write(b"ready\n")
        self.wfile.write(self.rfile.read().upper())


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Parent(BaseHTTPRequestHandler):
    """A proxy whose connections come from PARENT_ADDRESS."""
    rbufsize = 0

    def do_CONNECT(self):
        note("parent", target=self.path, authorization=self.headers["Proxy-Authorization"])
        host, _, port = self.path.rpartition(":")
        with socket.create_connection((host, port), source_address=(PARENT_ADDRESS, 0)) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(self.connection, server)).start()
            pump(server, self.connection)


class Names(BaseRequestHandler):
    """Knows only fickle.example.com, which is public at first and loopback ever after."""
    answers = itertools.chain([PUBLIC_ADDRESS], itertools.repeat("127.0.0.1"))

    def handle(self):
        query, channel = self.request
        labels, end = [], 12
        while size := query[end]:
            labels.append(query[end + 1:end + 1 + size].decode())
            end += 1 + size
        name, wants_ipv4 = ".".join(labels), query[end + 1:end + 3] == b"\0\1"
        note("query", name=name, ipv4=wants_ipv4)
        known, record = name == "fickle.example.com", b""
        if known and wants_ipv4:
            address = socket.inet_aton(next(self.answers))
            record = struct.pack("!HHHIH4s", 0xC00C, 1, 1, 0, 4, address)
        counts = struct.pack("!5H", 0x8180 if known else 0x8183, 1, bool(record), 0, 0)
        channel.sendto(query[:2] + counts + query[12:end + 5] + record, self.client_address)


def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.sni_callback = choose_certificate
    return context


def choose_certificate(connection, name, _):
    """A host has the usual one, unless there is a file FOLDER/HOST.pem."""
    note("hello", name=name)
    if os.path.exists(own := f"{FOLDER}/{name}.pem"):
        connection.context = tls_context(own)


class Server(ThreadingTCPServer):
    address_family = socket.AF_INET6
    request_queue_size = 128

    def __init__(self, port, handler, tls=None):
        super().__init__(("::", port), handler)
        self.port, self.tls = port, tls

    def finish_request(self, request, client_address):
        note("connection", port=self.port, source=client_address[0].removeprefix("::ffff:"))
        with contextlib.suppress(OSError):
            if self.tls and request.recv(1, socket.MSG_PEEK):
                note("bytes", port=self.port)
                request = self.tls.wrap_socket(request, server_side=True)
            super().finish_request(request, client_address)
            if isinstance(request, ssl.SSLSocket):
                request.unwrap()
        request.close()


usual = tls_context(CERTIFICATE)
for server in (Server(80, Web), Server(8080, Web), Server(443, Web, usual),
               Server(8443, Web, usual), Server(7000, Shouter), Server(3128, Parent),
               UDPServer(("0.0.0.0", 53), Names)):
    threading.Thread(target=server.serve_forever).start()
print("listening", flush=True)

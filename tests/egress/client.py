"""client.py ACTION ARGUMENT...: what the tests do inside a sandbox that curl cannot."""
import errno
import functools
import hashlib
import http.client
import os
import socket
import ssl
import sys
import time
import urllib.parse
import urllib.request

PROXY = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])


@functools.cache
def context():
    """Verifies as Python does from version 3.13."""
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return strict


def urlopen(request):
    return urllib.request.urlopen(request, context=context())


def tunnel(host, port):
    connection = http.client.HTTPConnection(PROXY.hostname, PROXY.port)
    connection.set_tunnel(host, int(port))
    connection.connect()
    return connection.sock


def secure(host):
    return context().wrap_socket(tunnel(host, 443), server_hostname=host)


def get(url):
    print(urlopen(url).read().decode(), end="")


def fingerprint(host):
    print(hashlib.sha256(secure(host).getpeercert(binary_form=True)).hexdigest())


def certificate_age(host):
    print(time.time() - ssl.cert_time_to_seconds(secure(host).getpeercert()["notBefore"]))


def events(origin, framing):
    """Prints the size of each event, and acknowledges all but the large one at the end."""
    data = b""
    for line in urlopen(f"{origin}/events/{framing}"):
        if line == b"\n":
            print(len(data))
            if len(data) == 1:
                urlopen(f"{origin}/acknowledge").read()
        data = line.removeprefix(b"data: ").strip()


def upload(origin):
    """Sends each line only once the server has the one before."""
    def lines():
        for line in b"one\n", b"two\n", b"three\n":
            yield line
            urlopen(f"{origin}/uploaded").read()
    get(urllib.request.Request(f"{origin}/upload", lines()))


def websocket(host):
    connection = secure(host)
    connection.sendall(f"GET /websocket HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\n"
                       "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                       f"Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode())
    replies = connection.makefile("rb")
    print(replies.readline().split()[1].decode(), http.client.parse_headers(replies)["Upgrade"])
    for text in b"one", b"two":
        connection.sendall(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text)
        print(replies.read(2 + len(text))[2:].decode())


def say(host, port, text):
    """Sends a line through a tunnel, finishes, and prints the answer."""
    with socket.create_connection((PROXY.hostname, PROXY.port)) as connection:
        place = f"{host}:{port}"
        connection.sendall(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n\r\n".encode())
        replies = connection.makefile("rb")
        print(replies.readline().split()[1].decode())
        http.client.parse_headers(replies)
        if port != "443":
            print(replies.readline().decode(), end="")
        connection.sendall(f"{text}\r\n".encode())
        connection.shutdown(socket.SHUT_WR)
        sys.stdout.write(replies.read().decode(errors="replace"))


def direct(protocol, address, port):
    """Prints why a socket that ignores the proxy does not connect."""
    kind = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}[protocol]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    failure = socket.socket(family, kind).connect_ex((address, int(port)))
    print(errno.errorcode.get(failure, "connected"))


def flood(count, pattern):
    """Asks for hosts that are denied. A {} in the pattern stands for a number."""
    for number in range(int(count)):
        connection = http.client.HTTPConnection(PROXY.hostname, PROXY.port)
        connection.request("GET", f"http://{pattern.format(number)}/flood")
        assert connection.getresponse().status == 403
        connection.close()


globals()[sys.argv[1]](*sys.argv[2:])

"""download.py ADDRESS CERTIFICATE: answers GET /SIZE over TLS with that many bytes."""
import os
import ssl
import sys
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

BLOCK = memoryview(os.urandom(1 << 20))


class Download(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        size = int(self.path[1:])
        self.send_response_only(200)
        self.send_header("Content-Length", size)
        self.end_headers()
        for left in range(size, 0, -len(BLOCK)):
            self.wfile.write(BLOCK[:left])


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[2])
server = ThreadingTCPServer((sys.argv[1], 443), Download)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()

"""The token issuer of registry.c. Arguments: the registry's folder, the realm, the password."""
import base64
import http.server
import json
import os
import ssl
import subprocess
import sys
import time
import urllib.parse

folder, realm, password = sys.argv[1:]
os.chdir(folder)
PULLS = {"-": ("public/",), "alice": ("public/", "team/"), "pusher": ("",)}


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def sign(claims):
    with open("ca.pem") as pem:
        chain = ["".join(pem.read().splitlines()[1:-1])]
    head = {"typ": "JWT", "alg": "RS256", "x5c": chain}
    signed = b".".join(encode(json.dumps(part).encode()) for part in (head, claims))
    signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", "key.pem"],
                                        input=signed)
    return (signed + b"." + encode(signature)).decode()


def token(user, query):
    kind, name, actions = query["scope"].split(":")
    access = [{"type": kind, "name": name, "actions": actions.split(",")}]
    now = int(time.time())
    return sign({"iss": "tests", "sub": user, "aud": query["service"], "nbf": now - 60,
                 "exp": now + 3600, "access": access if name.startswith(PULLS[user]) else []})


class Issuer(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        user, given = "-", password
        if "Authorization" in self.headers:
            pair = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
            user, given = pair.decode().split(":", 1)
        with open("issued", "a") as log:
            print(user, file=log)
        if user not in PULLS or given != password:
            return self.send_error(401)
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        body = json.dumps({"token": token(user, query)}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.send_error(404)  # containerd tries OAuth first

    def log_message(self, *arguments):
        pass


address = urllib.parse.urlsplit(realm)
server = http.server.ThreadingHTTPServer((address.hostname, address.port), Issuer)
if address.scheme == "https":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()

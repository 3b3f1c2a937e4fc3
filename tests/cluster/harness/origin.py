"""A package index and a Git server for a pod: HTTP on 8080, TLS on 8443. The argument is a certificate and key."""

import os
import ssl
import subprocess
import sys
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WHEEL = {
    # The worker has a package of this name, which must not hide this one.
    "msgspec.py": "def main():\n    print('from the index')\n",
    "parcel-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: parcel\nVersion: 1\n",
    "parcel-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "parcel-1.dist-info/entry_points.txt": "[console_scripts]\nparcel = msgspec:main\n",
    "parcel-1.dist-info/RECORD": "",
}
REPOSITORY = """set -e; git init -q repo; cd repo; echo from git > note; git add .
git -c user.name=t -c user.email=t commit -qm t"""


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.do_POST() if self.path.startswith("/repo/") else super().do_GET()

    def do_POST(self):
        path, _, query = self.path.partition("?")
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        settings = {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_PROJECT_ROOT": os.getcwd()}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        env = request | settings | {"GIT_HTTP_EXPORT_ALL": "1"}
        answer = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        length = len(answer.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n%s" % (length, answer))


if __name__ == "__main__":
    os.chdir("/tmp")
    Path("simple/parcel").mkdir(parents=True)
    with zipfile.ZipFile("simple/parcel/parcel-1-py3-none-any.whl", "w") as wheel:
        for name, text in WHEEL.items():
            wheel.writestr(name, text)
    subprocess.run(REPOSITORY, shell=True, check=True)
    Path("site.pem").write_text(sys.argv[1])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("site.pem")
    plain, secure = (ThreadingHTTPServer(("", port), Handler) for port in (8080, 8443))
    secure.socket = tls.wrap_socket(secure.socket, server_side=True)
    threading.Thread(target=secure.serve_forever).start()
    print("serving", flush=True)
    plain.serve_forever()

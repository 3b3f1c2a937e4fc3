"""A real model server for the soak test: llama.cpp with SmolLM2. `python -m hack.llama` installs both."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from hack import tools
from hack.steps import run, wait_until

LLAMA = ("llama.cpp==9222 cpu*",)
CONVERTER = ("gguf==0.17.1", "huggingface_hub==1.32.0")
MODEL = "SmolLM2-135M-Instruct"


def install() -> tuple[Path, Path]:
    """The server and the model's file. The first call needs the network, which the cluster's node lacks."""
    programs = tools.from_conda_forge("llama", LLAMA) / "bin"
    uv = (sys.executable, "-m", "uv", "run", "--no-project", "--isolated", "--python", sys.executable)
    convert = (*uv, *(f"--with={pin}" for pin in CONVERTER), "python", "-P", str(Path(__file__).with_name("smollm.py")))
    weights = tools.installed("model", (MODEL,), lambda prefix: run(*convert, prefix / "model.gguf"))
    return programs / "llama-server", weights / "model.gguf"


@contextmanager
def serve(address: str, api_key: str) -> Iterator[str]:
    """Yields the server's URL."""
    program, weights = install()
    with socket.create_server((address, 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://{address}:{port}"

    def ready() -> bool:
        try:
            return httpx.get(f"{url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    options = ("--host", address, "--port", str(port), "--api-key", api_key, "--threads", "1", "--temp", "0")
    with subprocess.Popen([program, "--model", weights, "--offline", *options]) as server:
        try:
            wait_until("llama.cpp", ready)
            yield url
        finally:
            server.kill()


if __name__ == "__main__":
    install()

"""Schemathesis against the document that an engine serves."""

import subprocess

from hack import tools

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def fuzz(url, directory, parameters, *options):
    """`parameters` pins some, so that requests get past "no such namespace"."""
    pinned = "".join(f'"{name}" = "{value}"\n' for name, value in parameters.items())
    (directory / "schemathesis.toml").write_text(f"[parameters]\n{pinned}")
    command = [tools.schemathesis(), "run", f"{url}/api/v1/openapi.json", "--url", url]
    fixed = ["--seed=1", "--generation-database=none", f"--checks={','.join(CHECKS)}", "--suppress-health-check=all"]
    done = subprocess.run([*command, *fixed, *options], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-12_000:] + done.stderr[-2000:]

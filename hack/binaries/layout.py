"""Addresses and files of the one node. Its network namespace has no way out, so none can clash with the host's."""

from hack.paths import STATE

NODE_NAME = "pinfold"
NODE_IP = "10.200.0.1"
GATEWAY_IP = "10.200.0.2"
POD_CIDR = "10.244.0.0/16"
SERVICE_CIDR = "10.96.0.0/16"
DNS_IP = "10.96.0.10"
VOLUMES = 8

CONFIG = STATE / "config"
PKI = STATE / "pki"
VAR_LIB = STATE / "var-lib"
CONTAINERD_SOCKET = STATE / "containerd.sock"
ENFORCER_SOCKET = STATE / "enforcer.sock"
PID_FILE = STATE / "pid"
CGROUPS_FILE = STATE / "cgroups"
# Inside the node, these hide the host's directories.
PRIVATE_DIRECTORIES = ("/run", "/var/lib", "/var/log")

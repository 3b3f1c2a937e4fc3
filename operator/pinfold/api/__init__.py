"""Pinfold's Kubernetes kinds: the one source of the CRDs and the API reference."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinfold.api.kinds import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The kinds load at first use: the CLI needs only this package's light modules, and starts sooner so."""
        if not name[0].isupper():
            raise AttributeError(name)
        return getattr(import_module("pinfold.api.kinds"), name)

"""Keyed digests, so that no label, pod name or stored key reveals a person or can be guessed."""

import hmac

import msgspec

from pinfold.store.records import Owner

LINE_LENGTH = 32


class Digests:
    def __init__(self, root_key: bytes) -> None:
        self._root_key = root_key

    def of(self, purpose: str, *parts: object) -> str:
        return hmac.digest(self._root_key, msgspec.json.encode([purpose, *parts]), "sha256").hex()

    def line(self, namespace: str, subject: str, agent: str, name: str | None, run_uid: str = "") -> str:
        """The part of a conversation's id that a run alone decides, so runs can be indexed by it."""
        return self.of("line", namespace, subject, agent, name, "" if name else run_uid)[:LINE_LENGTH]

    def conversation(self, owner: Owner, run_uid: str = "") -> str:
        """A throwaway conversation has no name, and is told apart by its one run."""
        line = self.line(owner.namespace, owner.subject, owner.agent, owner.name, run_uid)
        return line + self.of("conversation", line, owner.namespace_uid)[:24]

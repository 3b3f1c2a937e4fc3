"""AccessTicket: how a caller proves to the engine who they are, without showing it a credential."""

from typing import Annotated

from pydantic import ConfigDict, Field

from pinfold.api.fields import rules
from pinfold.api.meta import Column, Kind, Model

Value = Annotated[str, Field(max_length=1024)]


class TicketSpec(Model):
    model_config = ConfigDict(json_schema_extra=rules(("self == oldSelf", "a ticket cannot be changed")))

    user: Value
    """The creator's user name. Admission checks this and the other fields."""
    uid: Value | None = None
    """The creator's UID."""
    groups: list[Value] = Field(default_factory=list, max_length=2048)
    """The creator's groups."""
    extra: dict[str, Annotated[list[Value], Field(max_length=256)]] = Field(default_factory=dict, max_length=64)
    """What else the authenticator said of the creator."""


class AccessTicket(Kind):
    """A short-lived proof of identity, named by the SHA-256 of a nonce that only its creator knows."""

    plural = "accesstickets"
    namespaced = False
    categories = ()  # Users may create tickets but not list them, which would fail `kubectl get pinfold`.
    columns = (Column("User", ".spec.user"),)

    spec: TicketSpec
    """Who made the ticket."""

"""AccessTicket: how a caller proves to the engine who they are, without showing it a credential."""

from pydantic import ConfigDict, Field

from pinfold.api.fields import rules
from pinfold.api.meta import Column, Kind, Model


class TicketSpec(Model):
    model_config = ConfigDict(json_schema_extra=rules(("self == oldSelf", "a ticket cannot be changed")))

    user: str
    """The creator's user name. Admission checks this and the other fields."""
    uid: str | None = None
    """The creator's UID."""
    groups: list[str] = Field(default_factory=list)
    """The creator's groups."""
    extra: dict[str, list[str]] = Field(default_factory=dict)
    """What else the authenticator said of the creator."""


class AccessTicket(Kind):
    """A short-lived proof of identity, named by the SHA-256 of a nonce that only its creator knows."""

    plural = "accesstickets"
    namespaced = False
    categories = ()  # Users may create tickets but not list them, which would fail `kubectl get pinfold`.
    columns = (Column("User", ".spec.user"),)

    spec: TicketSpec
    """Who made the ticket."""

"""The hosts that a profile's sandboxes may reach."""

from typing import Annotated

from pydantic import ConfigDict, Field

from pinfold.api.fields import rules
from pinfold.api.meta import Model

_LABEL = "[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?"
# Resolvers read a name that ends in a number, such as 0x7f.1, as an address.
HOST_NAME = f"({_LABEL}[.])*[a-z]([-a-z0-9]{{0,61}}[a-z0-9])?"


class EgressRule(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                f"isIP(self.host) || self.host.matches('^([*][.])?{HOST_NAME}$')",
                "host must be a lower-case name, *. and a name, or an IP address, with no scheme, port or path",
            )
        )
    )

    host: str = Field(max_length=253)
    """A full name, `*.` and a name for all that is under it, or an IP address. An address that is not public can be
    reached only if it is listed itself."""
    ports: list[Annotated[int, Field(ge=1, le=65_535)]] = Field(default=[80, 443], min_length=1, max_length=32)
    """TCP ports."""
    any_protocol: bool = False
    """Lets a tunnel carry more than TLS and HTTP, such as SSH. It can then reach every site at the host's address."""

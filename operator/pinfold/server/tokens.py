"""Authentication by bearer token, for callers that reach the engine's Service directly. The API server judges it."""

import re
from hashlib import sha256

from cachetools import TTLCache
from pydantic import SecretStr

from pinfold.api.ticket import TicketSpec
from pinfold.kube.client import Kube
from pinfold.kube.resources import Json, Resource
from pinfold.server.access import REVIEW_SECONDS
from pinfold.server.load import Allowance
from pinfold.server.refusals import Refusal
from pinfold.server.tickets import Caller

AUDIENCE = "pinfold"
MAX_TOKEN = 16_384
MAX_REVIEWS = 64
_REVIEWS = Resource("authentication.k8s.io/v1", "TokenReview", "tokenreviews")


def bearer(header: str) -> str:
    found = re.fullmatch(rf"bearer +([!-~]{{1,{MAX_TOKEN}}})", header, re.IGNORECASE | re.ASCII)
    if found is None:
        raise Refusal("Unauthenticated", f"Authorization must be Bearer and a token of at most {MAX_TOKEN} characters")
    return found[1]


class Tokens:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._seen: TTLCache[str, TicketSpec] = TTLCache(10_000, REVIEW_SECONDS)
        # Anyone who reaches the port can ask for a review, so they must not be able to flood the API server.
        self._reviews = Allowance("new tokens under review", MAX_REVIEWS, MAX_REVIEWS)

    async def authenticate(self, token: str) -> Caller:
        name = f"token:{sha256(token.encode()).hexdigest()}"
        if (identity := self._seen.get(name)) is None:
            with self._reviews.take(""):
                user = await self._user(token)
            # Not validated: the API server said it, and a ticket's size limits do not apply.
            identity = self._seen[name] = TicketSpec.model_construct(user=user.pop("username"), **user)
        return Caller(name, identity, 0, SecretStr(token))

    async def _user(self, token: str) -> Json:
        status = await self._review({"token": token, "audiences": [AUDIENCE]})
        # An authenticator that ignores audiences answers with the API server's own.
        if status.get("authenticated") and AUDIENCE in status.get("audiences", ()):
            return dict(status["user"])
        # An OIDC token is made for the API server or for nobody. A service account's need not be, so it may not be.
        status = await self._review({"token": token})
        if not status.get("authenticated"):
            raise Refusal("Unauthenticated", "the API server does not accept this token")
        if status["user"]["username"].startswith("system:serviceaccount:"):
            raise Refusal(
                "Unauthenticated",
                f"a service account's token must have the audience {AUDIENCE}, which is no use at the API server: "
                f"project one into the pod, or use `kubectl create token --audience {AUDIENCE}`",
            )
        return dict(status["user"])

    async def _review(self, spec: Json) -> Json:
        status: Json = (await self._kube.create(_REVIEWS, {"spec": spec}))["status"]
        return status

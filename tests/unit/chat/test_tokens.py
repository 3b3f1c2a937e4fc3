"""What the engine makes of a TokenReview's answer. The cluster tests ask the real one, which has no OIDC issuer."""

import asyncio

import pytest

from pinfold.server import events, tokens
from pinfold.server.refusals import Refusal

ROBOT = "system:serviceaccount:team:web"


class Reviews:
    def __init__(self, user, audiences):
        self.user, self.audiences, self.asked = user, audiences, 0
        self.ignores_audiences = False

    async def create(self, _, body):
        self.asked += 1
        await asyncio.sleep(0)
        wanted = ["api"] if self.ignores_audiences else body["spec"].get("audiences", ["api"])
        user = {"username": self.user, "groups": ["staff"]}
        return {
            "status": {"authenticated": True, "user": user, "audiences": wanted} if wanted == self.audiences else {}
        }


@pytest.mark.parametrize(("user", "audience"), [(ROBOT, "pinfold"), ("oidc:carol", "api")])
async def test_a_token_names_its_user_and_is_remembered(user, audience):
    known = tokens.Tokens(reviews := Reviews(user, [audience]))
    caller, asked = await known.authenticate("canary"), reviews.asked
    assert caller.identity.to_json().items() >= {"user": user, "groups": ["staff"]}.items()
    assert await known.authenticate("canary") == caller and reviews.asked == asked
    assert "canary" not in repr(caller)


@pytest.mark.parametrize(("audience", "ignores"), [("api", False), ("api", True), ("vault", False)])
async def test_a_service_accounts_token_for_anyone_else_is_refused(audience, ignores):
    reviews = Reviews(ROBOT, [audience])
    reviews.ignores_audiences = ignores
    with pytest.raises(Refusal, match="audience pinfold" if audience == "api" else "does not accept"):
        await tokens.Tokens(reviews).authenticate("token")


async def test_strangers_cannot_flood_the_api_server():
    known = tokens.Tokens(Reviews("nobody", []))
    ends = await asyncio.gather(*(known.authenticate(str(n)) for n in range(100)), return_exceptions=True)
    assert [end.frame.code for end in ends].count("Unavailable") == 100 - tokens.MAX_REVIEWS


async def test_a_stream_ends_when_its_token_does(stage, monkeypatch):
    monkeypatch.setattr(events, "PULSE_SECONDS", 0.02)
    known = stage.engine.backend.tokens = tokens.Tokens(reviews := Reviews(ROBOT, ["pinfold"]))
    refused = await stage.http.get("/conversations", headers={"Authorization": "Basic YTpi"})
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    signed = {"Authorization": "bearer token"}
    async with stage.http.stream("POST", "/agents/helper/stream", json={"input": "hang"}, headers=signed) as response:
        reviews.audiences = []
        known._seen.clear()
        assert b'event: error\ndata: {"type":"Unauthenticated"' in await response.aread()
    assert stage.written.specs("agentruns")[0]["subject"] == ROBOT

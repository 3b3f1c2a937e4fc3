import asyncio

import pytest

from pinfold.kube import election
from pinfold.kube.client import Kube
from pinfold.kube.resources import Key
from tests.unit.kube.memory import Objects


class Candidate(Kube):
    def __init__(self, objects, name, journal):
        self.objects, self.name, self.journal = objects, name, journal
        self.connected, self.leads = asyncio.Event(), asyncio.Event()
        self.connected.set()
        self.task = asyncio.create_task(election.Election(self, Key("n", "lease"), name).run(self.lead))

    async def request(self, method, path, body=None, **_):
        await self.connected.wait()
        return self.objects.serve(method, path, body)

    async def lead(self):
        self.journal.append(f"{self.name} starts")
        self.leads.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.journal.append(f"{self.name} stops")


@pytest.fixture
async def rivals(monkeypatch):
    for name, seconds in {"LEASE": 0.5, "GIVE_UP": 0.35, "RENEW": 0.05, "POLL": 0.01}.items():
        monkeypatch.setattr(election, f"{name}_SECONDS", seconds)
    objects, journal = Objects(), []
    first = Candidate(objects, "first", journal)
    await first.leads.wait()
    second = Candidate(objects, "second", journal)
    yield first, second
    for candidate in (first, second):
        candidate.connected.set()
        candidate.task.cancel()
    await asyncio.gather(first.task, second.task, return_exceptions=True)


async def test_a_leader_whose_renewal_hangs_stops_before_its_rival_starts(rivals):
    first, second = rivals
    first.connected.clear()
    await second.leads.wait()
    assert first.journal == ["first starts", "first stops", "second starts"]


async def test_a_leader_that_is_stopped_ends_its_work_and_then_releases_the_lease(rivals, monkeypatch):
    monkeypatch.setattr(election, "LEASE_SECONDS", 3600)
    first, second = rivals
    first.task.cancel()
    await asyncio.wait_for(second.leads.wait(), 30)
    assert first.journal == ["first starts", "first stops", "second starts"]

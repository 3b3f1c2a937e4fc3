import pytest

from pinfold.api.ticket import TicketSpec
from pinfold.api.wire import TICKET_SECONDS
from pinfold.server import tickets
from pinfold.server.admission import forgeries
from pinfold.server.refusals import Refusal
from pinfold.server.tickets import Caller, Issued, Tickets, surplus


def test_the_sweep_takes_expired_tickets_and_a_flooders_oldest(monkeypatch):
    monkeypatch.setattr(tickets, "MAX_PER_USER", 2)
    flood = [Issued(1000 + second, f"flood-{second}", "mallory") for second in range(4)]
    others = [Issued(900, "live", "alice"), Issued(1010 - TICKET_SECONDS, "expired", "alice")]
    assert sorted(surplus([*flood, *others], 1010)) == ["expired", "flood-0", "flood-1"]


def test_every_field_of_a_ticket_is_forged_once():
    genuine = {"user": "engine", "groups": ["g"]}
    changed = [[name for name in forged if forged[name] != genuine.get(name)] for forged in forgeries(genuine)]
    assert changed == [[name] for name in TicketSpec.model_fields]


@pytest.mark.parametrize(
    ("guarded_since", "now", "code"),
    [(None, 100, "TicketsUnguarded"), (101, 102, "Unauthenticated"), (0, 100 + TICKET_SECONDS, "Unauthenticated")],
    ids=["unguarded", "made while unguarded", "expired"],
)
def test_a_ticket_counts_only_while_young_and_made_under_guard(guarded_since, now, code):
    caller, checker = Caller("name", TicketSpec(user="alice"), 100), Tickets(None)
    checker._admission.guarded_since, checker._admission.now = 100, lambda: 99 + TICKET_SECONDS
    checker.require_valid(caller)
    checker._admission.guarded_since, checker._admission.now = guarded_since, lambda: now
    with pytest.raises(Refusal) as caught:
        checker.require_valid(caller)
    assert caught.value.frame.code == code

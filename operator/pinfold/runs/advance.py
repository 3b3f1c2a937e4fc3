"""The one transaction that moves a conversation on, as far as it will go."""

from dataclasses import dataclass, field, replace

from pinfold.api import AgentRun
from pinfold.runs.decisions import Bind, Depose, Finish, NameClaim, Observed, Release, Start, next_step
from pinfold.runs.references import Wait
from pinfold.store import conversations, idempotency, lifecycle, runs
from pinfold.store.database import Tx
from pinfold.store.identity import Digests
from pinfold.store.records import Conversation, Outcome, Owner, Run

KEY_IN_USE = "IdempotencyKeyInUse"


@dataclass
class Advanced:
    conversation: Conversation
    runs: dict[str, Run]
    seen: Observed
    deposed: list[str] = field(default_factory=list)
    """The cause of each fence that was closed on a worker."""


def advance(db: Tx, id_: str, owner: Owner | None, seen: Observed, digests: Digests, now: float) -> Advanced | None:
    """None if the conversation does not exist and nobody asks for it."""
    conversation = conversations.lock_or_create(db, id_, owner, now) if owner else conversations.lock(db, id_)
    if conversation is None:
        return None
    state = Advanced(conversation, runs.unfinished_or_among(db, id_, seen.requests), seen)
    for request in seen.requests.values():
        _admit(db, state, request, digests, now)
    while step := next_step(state.conversation, state.runs, state.seen, now):
        match step:
            case Finish(run, outcome):
                state.conversation, state.runs[run.id] = lifecycle.finish(db, state.conversation, run, outcome, now)
            case Depose(cause, outcome):
                if outcome and (active := state.conversation.active_run):
                    state.runs[active] = lifecycle.conclude(db, state.runs[active], outcome, now)
                state.conversation = lifecycle.close_fence(db, state.conversation)
                state.deposed.append(cause)
            case Release():
                state.conversation = lifecycle.release(db, state.conversation)
            case NameClaim(profile):
                state.conversation = lifecycle.name_claim(db, state.conversation, profile)
            case Bind(claim_uid, generation, worker_key):
                state.conversation = lifecycle.bind(db, state.conversation, claim_uid, generation, worker_key)
            case Start(run, plan):
                state.conversation, state.runs[run.id] = lifecycle.start(db, state.conversation, run, plan, now)
    return state


def _admit(db: Tx, state: Advanced, request: AgentRun, digests: Digests, now: float) -> None:
    conversation, spec, uid = state.conversation, request.spec, request.metadata.uid
    run = state.runs.get(uid) or lifecycle.admit(db, conversation, uid, request.metadata.name, now)
    state.runs[uid] = run
    if run.conversation != conversation.id and run.outcome is None:
        # The namespace was handed other data in mid-run. The conversation that admitted this run will end it.
        del state.runs[uid]
        return
    if spec.idempotency_key is None or run.attempt or run.outcome:
        return

    scope = (conversation.namespace, conversation.namespace_uid, conversation.subject)
    asked = digests.of("request", spec.agent, spec.conversation, spec.input)
    holder = idempotency.take(db, digests.of("idempotency", *scope, spec.idempotency_key), asked, run)
    if holder.run == uid:
        return
    if holder.request != asked:
        message = f"This idempotencyKey was used by run {holder.run_name} with another agent, conversation or input."
        state.runs[uid] = lifecycle.conclude(db, run, Outcome("IdempotencyConflict", message), now)
    elif holder.outcome:
        state.runs[uid] = lifecycle.replay(db, run, holder.run_name, holder.outcome, now)
    else:
        wait = Wait(KEY_IN_USE, f"Run {holder.run_name} has the same idempotencyKey and has not finished.")
        state.seen = replace(state.seen, held_back={**state.seen.held_back, uid: wait})

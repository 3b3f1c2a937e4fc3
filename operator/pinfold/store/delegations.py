"""Subagents. A delegation is a held call whose answer is the outcome of a child run.

The parent waits as it does for a person, without a pod. So parents cannot fill a pool that their children need.
"""

import secrets

from pinfold.store import calls, conversations, events, runs
from pinfold.store.bus import CONVERSATION
from pinfold.store.database import Tx, notify
from pinfold.store.records import SUCCEEDED, Call, Conversation, Outcome, Reply, Run
from pinfold_worker.events import NamespaceEnded, NamespaceStarted


def open_(db: Tx, run: Run, call: Call) -> None:
    calls.save(db, call, state="open", child_name=f"{run.name[:40].rstrip('.-')}-{secrets.token_hex(6)}")


def unclaimed(db: Tx, run: Run) -> list[Call]:
    """Delegations whose AgentRun the engine has not seen yet, and so must make."""
    waiting = calls.in_state(db, run.id, "open") if run.open_calls else []
    return [call for call in waiting if call.child_name and call.child is None]


def adopt(db: Tx, conversation: Conversation, child: str, child_name: str, task: str) -> str | None:
    """Give a delegation its one child for good. Returns the parent, or None if no delegation asked for this run."""
    found = calls.of_child(db, conversation.namespace, child_name)
    parent = runs.lock(db, found.run) if found else None
    call = calls.of_child(db, conversation.namespace, child_name)  # Again, under the lock.
    asker = conversations.get(db, parent.conversation) if parent else None
    if call is None or parent is None or asker is None or call.state != "open" or call.child:
        return None
    asked = (asker.namespace_uid, asker.subject, call.target, None, call.final_arguments["task"])
    if asked != (conversation.namespace_uid, conversation.subject, conversation.agent, conversation.name, task):
        return None
    calls.save(db, call, child=child, head=asker.head, effect=True)
    started = NamespaceStarted(child_name, call.event_id or "", call.target)
    events.append(db, parent, [started], open_ids=(*parent.open_ids, ("namespace", child_name)))
    return parent.id


def report(db: Tx, child: Run, outcome: Outcome, now: float) -> None:
    """Answer the parent's call. A child's failure is only a failed call."""
    parent = runs.lock(db, child.parent) if child.parent else None
    call = calls.of_child(db, child.namespace, child.name) if parent else None
    if parent is None or call is None or call.state != "open":
        return
    failure = f"The subagent ended as {outcome.reason}. {outcome.message}"
    reply = Reply.text((outcome.output or "") if outcome.reason == SUCCEEDED else failure, outcome.reason)
    calls.settle(db, call, reply, now)
    still_open = tuple(opened for opened in parent.open_ids if opened != ("namespace", child.name))
    events.append(db, parent, [NamespaceEnded(child.name)], open_ids=still_open, open_calls=parent.open_calls - 1)


def wake_children(db: Tx, run: Run) -> None:
    """The run is ending. Each child finds that out for itself, because a parent may not take a child's lock."""
    for call in calls.in_state(db, run.id, "open") if run.open_calls else ():
        if call.child and (child := runs.get(db, call.child)):
            notify(db, CONVERSATION, child.conversation)

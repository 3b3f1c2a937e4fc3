"""One profile's pool: create and delete idle pods, and write the profile's status."""

import math
import secrets
from collections.abc import Callable

from prometheus_client import Counter

from pinfold.api import SandboxProfile
from pinfold.api.claim import Reason
from pinfold.kube.errors import ApiError, Conflict
from pinfold.kube.resources import PODS, Key
from pinfold.sandboxes import podspec
from pinfold.sandboxes import pool_rules as rules
from pinfold.sandboxes.causes import Cause
from pinfold.sandboxes.offers import STARTING, Offers, Outlook
from pinfold.sandboxes.pods import Pod
from pinfold.sandboxes.podspec import Template
from pinfold.sandboxes.view import View

_CREATES = Counter("pinfold_pod_creates", "Attempts to create a sandbox pod.", ["profile", "outcome"])

# Writes of one reconcile, after which the pool is counted again.
_BATCH = 10
# Starting pods competes with the burst that emptied the pool, so refills wait for a lull, within a bound.
_LULL_SECONDS = 0.3
_HOLD_SECONDS = 1.5
_COUNTS_SECONDS = 2.0
# A pod on a lost node never finishes terminating, and must not hold its place for ever.
_OVERDUE_SECONDS = 10.0
_RECHECK_SECONDS = 5.0


class Pool:
    def __init__(self, view: View, name: str, wake_claim: Callable[[Key], None]) -> None:
        self._view = view
        self._name = name
        self._made_from: tuple[Template | Cause, str | None] | None = None
        self._setback: rules.Setback | None = None
        self._last_sealed = 0.0
        self._holding_since: float | None = None
        self._counts_stale_since: float | None = None
        self._unsettled_id: int | None = None
        self._due = math.inf
        self.offers = Offers(view, name, wake_claim)
        self.starved = 0
        """Waiting claims for which a quota refuses a pod."""

    def sealed_one(self) -> None:
        self._last_sealed = self._view.clock()
        if self._cause not in (None, rules.QUOTA):
            self._setback = None

    def quota_freed(self) -> bool:
        if self._cause == rules.QUOTA:  # The quota's own count follows a moment later.
            self._setback = rules.Setback(rules.QUOTA, 0, self._view.clock() + 0.1)
        return self._cause == rules.QUOTA

    @property
    def _cause(self) -> Cause | None:
        return self._setback.cause if self._setback else None

    def _again(self, when: float) -> None:
        self._due = min(self._due, when)

    async def reconcile(self, profile: SandboxProfile, *, give_way: bool) -> float | None:
        """With `give_way`, another pool's claims wait for quota, and this one starts no pod just to keep it warm."""
        view, offers, now = self._view, self.offers, self._view.clock()
        self._due = math.inf
        template, seal = view.template(profile), view.policies.seal
        if self._made_from != (template, seal):
            self._made_from, self._setback = (template, seal), None
        idle, unfit = self._sort_idle(template, seal, now)
        taking = len(view.idle[self._name]) - len(idle) - len(unfit)
        claimed = len(view.claimed[self._name]) + taking
        turns = offers.turns(profile, profile.spec.max_pods - claimed)
        census = rules.Census(len(idle), claimed, self._leaving(now) + len(unfit), len(turns.served))

        warm = rules.warm_target(profile.spec.warm, offers.taken_at, now)
        if warm > profile.spec.warm.min or any(not pod.worker_key for pod in idle):
            self._again(now + _RECHECK_SECONDS)
        if self._cause and self._cause.stalls and not census.waiting:
            warm = max(warm, 1)  # Only a new pod can show that the fault is gone.
        wanted = rules.growth(profile.spec, census, warm, refill=True)
        if wanted <= 0 and not census.leaving and self._cause == rules.QUOTA:
            self._setback = None
        refill = not (self._holds_back(wanted, now) or give_way)
        growth = self._pace(rules.growth(profile.spec, census, warm, refill=refill), idle, now)

        blocked = template if isinstance(template, Cause) else rules.SEALING if seal is None else None
        trouble = blocked or self._cause or rules.obstacle(idle, self._last_sealed, now)
        self._tell_claims(profile, turns.served, turns.capped, len(idle), trouble)
        for pod in (unfit + rules.surplus(idle, max(0, -growth)))[:_BATCH]:
            if pod.key not in offers.taking:
                await view.delete_pod(pod)
        if isinstance(template, Template) and seal:
            for _ in range(min(growth, _BATCH)):
                if not await self._create(template, seal):
                    break
        await self._report(profile, trouble)
        return None if self._due == math.inf else max(0, self._due - view.clock())

    def _sort_idle(self, template: Template | Cause, seal: str | None, now: float) -> tuple[list[Pod], list[Pod]]:
        """Idle pods that can serve a claim, now or later, and those that never will."""
        fit, unfit = [], []
        for pod in self._view.idle[self._name].values():
            if pod.key in self.offers.taking:
                continue
            if isinstance(template, Cause) or (pod.template, pod.seal) != (template.digest, seal):
                unfit.append(pod)
            elif pod.death or pod.node in self._view.nodes.lost:
                self._setback = rules.set_back(self._setback, rules.crashed(pod), now)
                unfit.append(pod)
            elif not pod.worker_key and now >= pod.started + rules.GIVE_UP_SECONDS:
                self._setback = rules.set_back(self._setback, rules.obstacle([pod], 0, now), now)
                unfit.append(pod)
            else:
                fit.append(pod)
        return fit, unfit

    def _leaving(self, now: float) -> int:
        overdue_at = [(pod.deleted_at or 0) + _OVERDUE_SECONDS for pod in self._view.terminating[self._name].values()]
        leaving = [when for when in overdue_at if when > now]
        self._again(min(leaving, default=math.inf))
        return len(leaving)

    def _holds_back(self, wanted: int, now: float) -> bool:
        offers = self.offers
        busy = offers.taking or (offers.taken_at and now < offers.taken_at[-1] + _LULL_SECONDS)
        if wanted <= 0 or not busy:
            self._holding_since = None
            return False
        self._holding_since = self._holding_since or now
        self._again(now + _LULL_SECONDS)
        return now < self._holding_since + _HOLD_SECONDS

    def _pace(self, growth: int, idle: list[Pod], now: float) -> int:
        """After a failure, wait, and then try one pod at a time until one works."""
        if growth <= 0 or self._setback is None:
            return growth
        if now < self._setback.until:
            self._again(self._setback.until)
            return 0
        if self._cause and self._cause.stalls:
            return int(all(pod.worker_key for pod in idle))
        return growth

    def _tell_claims(
        self, profile: SandboxProfile, served: list[Key], capped: set[str], supply: int, trouble: Cause | None
    ) -> None:
        rest = Cause(Reason.AT_CAPACITY, f"All the pods that maxPods of {self._name} allows are in use.")
        self.starved = max(0, len(served) - supply) if trouble == rules.QUOTA else 0
        if self.starved:
            served, rest = served[:supply], rules.QUOTA
        for_served = trouble if trouble and trouble != rules.QUOTA else STARTING
        self.offers.publish(Outlook(frozenset(served), frozenset(capped), for_served, rest))
        self.offers.call_next(profile)

    async def _create(self, template: Template, seal: str) -> bool:
        view, settings = self._view, self._view.settings
        # If the last attempt got no answer, its pod may exist unseen. Asking for the same name cannot overshoot.
        user_id = self._unsettled_id = self._unsettled_id or secrets.choice(settings.user_ids)
        key = Key(settings.sandbox_namespace, podspec.name(user_id))
        manifest = podspec.manifest(template, key.namespace, seal, user_id, secrets.token_hex(32))
        outcome = "created"
        try:
            view.pods.put(await view.kube.create(PODS, manifest))
        except Conflict:
            outcome = "exists"
            await view.pods.refresh(view.kube, key)
        except ApiError as error:
            outcome = "refused" if error.status < 500 else "failed"
            self._setback = rules.set_back(self._setback, rules.refused(error, key.name), view.clock())
        if outcome != "failed":
            self._unsettled_id = None
        _CREATES.labels(self._name, outcome).inc()
        self._again(view.clock())
        return outcome == "created"

    async def _report(self, profile: SandboxProfile, trouble: Cause | None) -> None:
        view, now, old, key = self._view, self._view.clock(), profile.status, Key("", self._name)
        if view.profile(self._name) is not profile:  # It has changed meanwhile, and is queued again.
            return
        claimed = len(view.claimed[self._name])
        status = rules.status(profile, list(view.on_offer(profile)), claimed, len(self.offers.line), trouble, now)
        if status == old:
            self._counts_stale_since = None
            return
        if (status.conditions, status.observed_generation) == (old.conditions, old.observed_generation):
            self._counts_stale_since = self._counts_stale_since or now
            if now < self._counts_stale_since + _COUNTS_SECONDS:
                self._again(self._counts_stale_since + _COUNTS_SECONDS)
                return
        await view.write_status(view.profiles, key, profile.metadata, status)
        self._counts_stale_since = None

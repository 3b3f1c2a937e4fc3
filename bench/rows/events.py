"""What the engine does to a batch of events, apart from storing it. It needs no cluster."""

import json
import time
from collections.abc import AsyncIterator

import msgspec

from bench.figures import Figure, Samples, Target, since
from bench.site import Site
from pinfold.server.events import frame
from pinfold.store.events import Stored, track
from pinfold_worker.events import TextDelta, TextEnded, TextStarted
from pinfold_worker.protocol import EventBatch

_EVENTS = 100


async def rows(site: Site) -> AsyncIterator[Figure]:
    deltas = [TextDelta("reply", f"token {index} of a reply that streams") for index in range(_EVENTS - 2)]
    batch = EventBatch(0, [TextStarted("reply"), *deltas, TextEnded("reply")])
    packed, text = msgspec.msgpack.encode(batch), msgspec.json.encode(batch)
    ours, plain = Samples(), Samples()
    for _ in range(site.size(300)):
        began = time.perf_counter()
        events = msgspec.msgpack.decode(packed, type=EventBatch).events
        track((), events)
        for number, event in enumerate(events):
            frame(Stored(number, str(event.__struct_config__.tag), msgspec.json.encode(event)))
        ours.add(since(began))

        began = time.perf_counter()
        for unchecked in json.loads(text)["events"]:
            json.dumps(unchecked)
        plain.add(since(began))
    yield Figure.at(95, f"Validate and encode {_EVENTS} events", ours, "json, unchecked", plain, Target(margin=2))

"""Custom resources that exist only while the benchmark runs."""

from bench.mirror import holds
from bench.site import Site, eventually
from pinfold.kube.resources import Json, Key, Resource

_DEFINITIONS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")


async def define(site: Site, definition: Json) -> None:
    """Fails if it exists already, since removing it afterwards would take someone's objects with it."""

    async def established() -> bool:
        return holds(await site.kube.get(_DEFINITIONS, Key("", definition["metadata"]["name"])), "Established")

    await site.install(_DEFINITIONS, definition)
    await eventually(definition["metadata"]["name"], established, 0.1)

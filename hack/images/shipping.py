"""Builds an image if it has changed, and puts it on the nodes under its digest."""

import tempfile
from pathlib import Path

from hack.cluster import Cluster
from hack.images.containerd import Containerd
from hack.images.recipes import Image
from hack.steps import exclusive, step


def build(cluster: Cluster, image: Image) -> None:
    with exclusive(f"build-{image.name}"):
        if cluster.has_built(image):
            return
        if isinstance(image.base, Image):
            build(cluster, image.base)
        with step(f"build {image.name}"), tempfile.TemporaryDirectory() as context:
            image.write_context(Path(context))
            cluster.build(image, Path(context))


def ship(cluster: Cluster, image: Image) -> str:
    """The `name@sha256:...` by which pods can run the image."""
    build(cluster, image)
    # One at a time, so that the layers that images share are sent and unpacked once.
    with exclusive("load"):
        (reference,) = {_load(cluster, image, node) for node in cluster.nodes()}
    return reference


def _load(cluster: Cluster, image: Image, node: Containerd) -> str:
    if image.tag not in (images := node.images()):
        with step(f"load {image.name}"), tempfile.TemporaryFile() as archive:
            cluster.export(image, node, archive)
            archive.seek(0)
            node.load(archive)
        images = node.images()
    # An import names an image only by its tag, and kubelet would try to pull a digest that has no name of its own.
    reference = f"{image.repository}@{images[image.tag]}"
    if reference not in images:
        node.tag(image.tag, reference)
    return reference

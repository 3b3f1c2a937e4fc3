"""Who the API server takes the caller for."""

from pinfold.kube.client import Kube
from pinfold.kube.resources import Json, Resource

_REVIEWS = Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews")


async def who_am_i(kube: Kube) -> Json:
    """In the shape of an AccessTicket's spec."""
    user: Json = (await kube.create(_REVIEWS, {}))["status"]["userInfo"]
    return {"user": user.pop("username"), **user}

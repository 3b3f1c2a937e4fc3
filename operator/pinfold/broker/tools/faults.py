"""How a request to a tool server can fail. These messages are Pinfold's own: a server's text can quote its token."""

from dataclasses import dataclass

from pinfold.store.records import Reply

UNAVAILABLE = "ToolServerUnavailable"
REJECTED = "ToolServerRejected"


@dataclass
class ServerFault(Exception):
    reason: str
    what: str
    """Follows the server's name in a sentence."""
    passing: bool = False
    """The same request may succeed later."""
    maybe_done: bool = False
    """The server may have acted on it."""
    quote: str = ""
    """The server's own words, for the model alone."""

    def message(self, server: str) -> str:
        return f"ToolServer {server} {self.what}."

    def reply(self, server: str, read_only: bool) -> Reply:
        text = f"{self.message(server)} {self.quote}".strip()
        if self.maybe_done and not read_only:
            return Reply.text(f"{text} The call may have had its effect, and was not sent again.", "OutcomeUnknown")
        return Reply.text(text, self.reason, self.passing)


def from_status(status: int) -> ServerFault:
    match status:
        case 401 | 403:
            return ServerFault("ToolServerUnauthorized", f"answered {status}. Check its token")
        case 429:
            return ServerFault("ToolServerRateLimited", "answered 429", passing=True)
        case _ if status >= 500 or status == 408:
            return ServerFault(UNAVAILABLE, f"answered {status}", passing=True, maybe_done=True)
        case _ if status >= 400:
            return ServerFault(REJECTED, f"answered {status}. Check its url")
        case _:
            return bad_reply(f"answered {status}, and redirects are not followed")


def unreachable() -> ServerFault:
    return ServerFault(UNAVAILABLE, "could not be reached. Check its url and certificate", passing=True)


def broke_off() -> ServerFault:
    return ServerFault(UNAVAILABLE, "broke off its reply", passing=True, maybe_done=True)


def timed_out(seconds: float) -> ServerFault:
    return ServerFault("ToolServerTimedOut", f"did not answer within {seconds} s", passing=True, maybe_done=True)


def bad_reply(what: str = "sent a reply that is not MCP") -> ServerFault:
    return ServerFault("ToolServerBadReply", what, maybe_done=True)

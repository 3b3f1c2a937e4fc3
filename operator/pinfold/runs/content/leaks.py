"""Recognising credentials in text. It is a net for mistakes: whoever means to hide one can."""

import re
from collections.abc import Iterator

# Every repeat is bounded, or is the last thing in its pattern, so the cost is linear.
_SHAPES = {
    "a private key": rb"-----BEGIN [A-Z ]{0,30}PRIVATE KEY( BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/]{40}",
    "an AWS access key": rb"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": rb"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}",
    "a GitLab token": rb"glpat-[-\w]{20,}",
    "a Slack token": rb"xox[abeprs]-[0-9][-A-Za-z0-9]{20,}|hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{20,}",
    "a model provider's key": rb"\bsk-((ant|proj|svcacct|admin|or)-[-\w]{24,}|[A-Za-z0-9]{32,})",
    "a Google API key": rb"AIza[-\w]{35}",
    "a Stripe key": rb"[sr]k_live_[A-Za-z0-9]{20,}",
    "a package registry token": rb"npm_[A-Za-z0-9]{36}|pypi-AgE[-\w]{50,}|hf_[A-Za-z]{34}\b",
    "a signed token": rb"\beyJ[A-Za-z0-9_]{8}[-\w]{0,200}\.eyJ[-\w]{8,4000}\.[-\w]{20,}",
}
# Here only the value can tell, so it has to look made by a machine.
_PLACES = {
    "a password in a URL": rb"://[^\s:/@]{0,100}:([^\s/@$<{]{8,200})@",
    "a bearer token": rb"Bearer ([-\w.+/=]{24,})",
    "a secret value": rb"(?i:secret|token|passw(?:or)?d|api[-_]?key|access[-_]?key)"
    rb"[\"']? {0,9}[:=] {0,9}[\"']?([-\w+/=!@#%^&*]{16,})",
}
_PLACEHOLDER = re.compile(rb"example|your|xxxx|0000|placeholder|changeme|redacted", re.IGNORECASE)
# Words have few changes between letters and digits, or none.
_CHANGE = re.compile(rb"[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])")


def find(data: bytes) -> Iterator[tuple[int, str]]:
    """The line and the kind of each."""
    data = data.replace(b"\0", b"")  # So that UTF-16 reads as ASCII.
    for kind, pattern in (_SHAPES | _PLACES).items():
        for match in re.finditer(pattern, data):
            value = match[1] if kind in _PLACES else match[0]
            if not _PLACEHOLDER.search(value) and (kind in _SHAPES or len(_CHANGE.findall(value)) >= 3):
                yield data.count(b"\n", 0, match.start()) + 1, kind

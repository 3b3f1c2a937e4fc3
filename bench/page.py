"""The parts of docs/benchmarks.md that are made from the results."""

import re

from bench.results import Results
from bench.table import amount, lines, markdown
from hack.paths import ROOT

PAGE = ROOT / "docs/benchmarks.md"
_RATE = 1000
_PROCESSES = ("API server", "etcd", "operator", "engine")


def _needs(results: Results) -> str:
    """What `_RATE` claims a second would take, if the cost of each stayed as it was measured."""
    values = {figure.measure: figure.value or 0 for figure in results.figures}
    cores = {name: values[f"CPU in a claim's life, {name}"] / 1000 * _RATE for name in (*_PROCESSES, "whole machine")}
    cores["nodes and all else"] = cores.pop("whole machine") - sum(cores.values())
    needs = {
        "API writes a second": values["API writes in a claim's life, all"] * _RATE,
        **{f"Cores: {name}": count for name, count in cores.items()},
        "Pods starting at any time": values["Cold claim to Ready, p50"] / 1000 * _RATE,
        "Pods stopping at any time": values["Release to pod gone, p50"] / 1000 * _RATE,
    }
    rows = [(name, amount(value, "")) for name, value in needs.items()]
    return "\n".join([*lines(("Need", f"At {_RATE:,} claims a second"), *rows), ""])


def refreshed(results: Results) -> str:
    parts = {"results": markdown(results), "needs": _needs(results)}
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda marks: marks[1] + parts[marks[2]] + marks[3], PAGE.read_text())

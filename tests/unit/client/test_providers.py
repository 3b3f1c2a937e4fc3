import pytest
import typer

from pinfold.cli import providers


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"name": "own"}, "--format"),
        ({"url": "http://127.0.0.1:1/v1"}, "--key-env VARIABLE or --no-key"),
        ({"key_env": "sk-canary"}, "never the key"),
        ({"key_env": "UNSET_KEY"}, "set UNSET_KEY"),
        ({"key_env": "TWO_LINES"}, "one line"),
        ({"key_env": "OPENAI_API_KEY", "no_key": True}, "rules out"),
    ],
)
async def test_bad_options_are_refused_before_the_cluster_is_touched(options, complaint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-canary")
    monkeypatch.setenv("TWO_LINES", "sk-canary\nmore")
    with pytest.raises(typer.BadParameter, match=complaint) as caught:
        await providers.add(None, **{"name": "openai", "models": ["small"]} | options)
    assert "canary" not in str(caught.value)

from tests.unit.chat.fuzzed import fuzz_stage


async def test_schemathesis_finds_no_server_error_or_undocumented_reply(stage, tmp_path, monkeypatch):
    chat = "--include-path-regex=/agents/.*/(invoke|ag-ui)$|/(result|resume)$"
    await fuzz_stage(stage, tmp_path, monkeypatch, chat, "--phases=fuzzing", "--max-examples=5")

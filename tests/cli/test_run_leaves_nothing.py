"""`kanna-ls run` under a timer must not fill the agent's folder."""


def test_a_run_prints_only_itself_and_its_session_is_deleted(sandbox):
    (sandbox.project / "a.kanna").write_text("/cron hello inline @daily runs=1")
    done = sandbox.run("run", "a.kanna")
    answer, card = done.stdout.splitlines()
    assert (done.returncode, answer) == (0, "echo: hello")
    assert card.startswith("Cron run completed")
    assert list((sandbox.home / ".claude/projects").iterdir())
    assert list(sandbox.home.rglob("*.jsonl")) == []

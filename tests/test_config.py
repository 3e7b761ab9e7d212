import pytest

from kanna_ls.config import read_settings


@pytest.fixture
def read(tmp_path):
    def read(toml, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(toml, encoding)
        return read_settings(tmp_path / "config.toml")

    return read


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ('permissions = "Read"', 'permissions = "read"'),
        ('providers.a.kind = " Codex"', 'providers.a.kind = "codex"'),
        ('sandbox.hosts = "example.org"', 'sandbox.hosts = ["example.org"]'),
        ("\ufeffjobs.slots = 2\r\n", "jobs.slots = 2"),
    ],
)
def test_a_setting_as_people_type_it_is_the_clean_one(read, typed, clean):
    assert read(typed) == read(clean) != read("")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('permissions = "all"', "“all” should be read, ask, edit or auto at permissions"),
        ('webhooks.a = {url = "u", format = "irc"}', "“irc” should be json, slack.*format"),
        ('providers.a.kind = "acp"', "needs a command"),
        ('sandbox.unix_sockets = "false"', "expected true or false.*sandbox.unix_sockets"),
    ],
)
def test_a_wrong_value_is_named_with_the_right_ones(read, toml, cause):
    with pytest.raises(ValueError, match=f"config.toml.*{cause}"):
        read(toml)


def test_utf_16_is_named(read):
    with pytest.raises(ValueError, match=r"config\.toml is not UTF-8.*UTF-16"):
        read('permissions = "read"', "utf-16")

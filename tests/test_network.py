import pytest

from kanna_ls.network import proxy_for


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_direct"),
    [
        ("https://chat.corp.test/hook", "", False),
        ("https://chat.corp.test/hook", "localhost .CORP.test", True),
        ("https://chat.corp.test/hook", "a.test , *.corp.test", True),
        ("https://notcorp.test/hook", "corp.test", False),
        ("https://corp.test/hook", "corp.test:443", True),
        ("https://corp.test:8443/hook", "corp.test:443", False),
        ("https://10.1.2.3/hook", "localhost,10.0.0.0/8", True),
        ("https://11.1.2.3/hook", "10.0.0.0/8", False),
        ("https://[fd00::1]/hook", "fd00::/8", True),
        ("https://user:secret@corp.test/hook", "*", True),
    ],
)
def test_no_proxy_is_read_as_people_write_it(url, no_proxy, is_direct):
    environment = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}
    assert proxy_for(url, environment) == (None if is_direct else "http://proxy.test:3128")

"""What becomes of news once it is published."""

from kanna_ls.events import TRUST_CHANGED, Events


def test_a_failed_listener_is_logged_with_its_event_and_stops_no_other(caplog):
    events, heard = Events(), []
    events.on(TRUST_CHANGED, int)
    events.on(TRUST_CHANGED, heard.append)
    events.publish((TRUST_CHANGED, "/project"))
    assert (heard, caplog.messages) == (["/project"], ["A listener of TRUST_CHANGED failed"])

"""Moved to one module for each subject."""

from kanna_ls.server.wire.chats import *  # noqa: F403
from kanna_ls.server.wire.common import *  # noqa: F403
from kanna_ls.server.wire.files import *  # noqa: F403
from kanna_ls.server.wire.host import *  # noqa: F403
from kanna_ls.server.wire.jobs import *  # noqa: F403
from kanna_ls.server.wire.projects import *  # noqa: F403
from kanna_ls.server.wire.syntax import *  # noqa: F403

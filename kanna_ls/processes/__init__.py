"""Start, limit and reap a host's children, and see to it that none outlives the host."""

from kanna_ls.processes.child import Output, Piped
from kanna_ls.processes.runner import ProcessRunner
from kanna_ls.processes.shared_shell import SharedShell
from kanna_ls.processes.shells import ShellResult, ShellStream

__all__ = ["Output", "Piped", "ProcessRunner", "SharedShell", "ShellResult", "ShellStream"]

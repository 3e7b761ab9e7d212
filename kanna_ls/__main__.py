"""The `kanna-ls` command."""

import sys


def main() -> None:
    # Editors add flags of their own. Each way in imports only what it needs.
    if all(each == "--stdio" or each.startswith("--clientProcessId=") for each in sys.argv[1:]):
        from kanna_ls import relay

        relay.main()
    else:
        _run_command()


def _run_command() -> None:
    import atexit
    import gc

    # Most commands end before there is garbage to find, and Python looks once more as it exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from kanna_ls import lazy_attrs

    lazy_attrs.enable("kanna_ls")
    from kanna_ls.clients.cli.main import commands

    commands(prog_name="kanna-ls")


if __name__ == "__main__":
    main()

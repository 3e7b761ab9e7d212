"""The `kanna-ls` command."""

import sys


def main() -> None:
    # Editors add flags of their own. Each way in imports only what it needs.
    if all(each == "--stdio" or each.startswith("--clientProcessId=") for each in sys.argv[1:]):
        from kanna_ls import relay

        relay.main()
    else:
        from kanna_ls.clients.cli.main import main as run_command

        run_command()


if __name__ == "__main__":
    main()

import sys


def main() -> None:
    if len(sys.argv) == 3 and sys.argv[1] == "hook":  # importing click would treble a hook's time
        from heyaira.harness.adapters import HARNESSES
        from heyaira.harness.hooks.process import run_hook

        if sys.argv[2] in HARNESSES:
            run_hook(sys.argv[2])
    from heyaira.cli import main as commands

    commands(prog_name="heyaira")


if __name__ == "__main__":  # the server's helper processes load this module too
    main()

"""The command line as `python -m cycle_repr`, which is how torchrun starts it."""

from cycle_repr._cli.app import main

if __name__ == "__main__":
    main()

"""`python -m wptfast`, which is also how `torchrun` starts it."""

from wptfast.cli import main

if __name__ == "__main__":
    main()

"""`python -m streamens`."""

from streamens.cli.app import main

if __name__ == "__main__":
    main()

"""One part of the suite `network`, at sizes of your choice."""

import argparse

from benchmarks.speed.network import PARTS

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.network", description=__doc__)
commands = parser.add_subparsers(dest="part", required=True)
for name, part in PARTS.items():
    command = commands.add_parser(name, help=part.__doc__.splitlines()[0])
    for option, default in part.run.__kwdefaults__.items():
        command.add_argument(
            f"--{option}", nargs="+", type=type(default[0]), default=default, help="%(default)s"
        )
options = vars(parser.parse_args())
PARTS[options.pop("part")].run(**options)

"""Everything else that users call."""


def run():
    pass

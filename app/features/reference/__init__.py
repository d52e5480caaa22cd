"""A station's reference feed, and the sensors that stand beside its monitor.

Start with `service.store`. `guards` says what a feed refuses, and `changes` undoes what it took.
"""

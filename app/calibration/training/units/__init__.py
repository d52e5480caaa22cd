"""Each unit's gain in a model, and what becomes of it from one version to the next.

Start with `fleet`, which draws on `gains`, `changes` and `carry_over`. With several monitors,
`site_gains` levels the units for the fit, and `own_gains` gives each its gain afterwards.
`absent_units` tells how far a new model would move the units that have left the monitor.
"""

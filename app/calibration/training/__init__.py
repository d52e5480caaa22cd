"""From pairs to an artifact with honest scores, and whether it should replace the active one.

Start with `train.train`. `validation` is the only place that scores a fit. `units` gives each
unit its gain. `promotion` decides on the active model.
`smoke` is what a model does above its data, and `intervals` says how far off it may be.
"""

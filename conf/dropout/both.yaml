_target_: squadxl.layers.BothDropout
p: 0.1
discrete_p: null  # null takes p
standard_p: null

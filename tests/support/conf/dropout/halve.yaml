_target_: support.own.HalveEveryOther
p: 0.5

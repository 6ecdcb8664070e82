_target_: support.own.Fickle
width: 16

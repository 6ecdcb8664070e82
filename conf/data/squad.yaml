# SQuAD 2.0, with its dev set halved into dev and test.
source: squad

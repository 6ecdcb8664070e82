# SQuAD 2.0, with its whole dev set as dev.
source: squad_full_dev

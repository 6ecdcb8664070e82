# The official training set and the whole official dev set.
source: squad_full_dev

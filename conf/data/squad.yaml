# The official training set, with the official dev set halved by article into dev and test.
source: squad

"""The layouts in which questions come. Each turns its file into `Record`s."""

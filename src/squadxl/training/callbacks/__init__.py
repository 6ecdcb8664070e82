"""The Lightning callbacks that every run has, and what a user's callbacks may monitor."""

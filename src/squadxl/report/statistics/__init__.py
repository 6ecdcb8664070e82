"""Step 2: pair the settings, and estimate and judge their differences."""

"""Users' text tables: reading them as they were saved, matching their names, and writing results."""

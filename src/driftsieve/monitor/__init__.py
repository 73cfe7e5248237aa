"""What is known about the rows that were learnt."""

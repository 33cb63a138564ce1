"""What drove the spending. The parts that an amount is shared among add up to a report's total."""

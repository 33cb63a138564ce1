"""What a call costs at list prices or the user's own. A model that nobody prices stays unpriced."""
